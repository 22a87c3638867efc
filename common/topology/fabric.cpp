#include "common/topology/fabric.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "common/core/error.h"
#include "common/topology/keep_one.h"

namespace sharedio::topology {
namespace {

[[noreturn]] void reject_port(SwitchPort port) {
  throw InputError(fmt::format(
      "port {} of switch {:#018x} leads to two different places: give one dump of each fabric",
      port.number, port.guid));
}

template <typename Item>
void append(std::vector<Item>& items, std::vector<Item>& more) {
  items.insert(items.end(), std::make_move_iterator(more.begin()),
               std::make_move_iterator(more.end()));
}

}  // namespace

void Fabric::settle() {
  keep_one_of_each(switches, &Switch::guid, [](Switch& kept, const Switch& other) {
    if (kept.description != other.description) {
      throw InputError(fmt::format(
          "switch {:#018x} is called both '{}' and '{}': give one dump of each fabric", kept.guid,
          printable(kept.description, 64), printable(other.description, 64)));
    }
    kept.ports = std::max(kept.ports, other.ports);
  });
  keep_one_of_each(cables, &Cable::from, [](const Cable& kept, const Cable& other) {
    if (kept != other) reject_port(kept.from);
  });
  keep_one_of_each(adapters, &AdapterPort::at, [](AdapterPort& kept, const AdapterPort& other) {
    if (kept.description != other.description) reject_port(kept.at);
    kept.node_guid = std::max(kept.node_guid, other.node_guid);
    kept.port_guid = std::max(kept.port_guid, other.port_guid);
  });
}

void Fabric::merge(Fabric other) {
  append(switches, other.switches);
  append(cables, other.cables);
  append(adapters, other.adapters);
  append(gaps, other.gaps);
  settle();
}

std::size_t Fabric::index_of(Guid guid) const {
  return std::ranges::lower_bound(switches, guid, {}, &Switch::guid) - switches.begin();
}

}  // namespace sharedio::topology
