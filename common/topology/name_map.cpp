#include "common/topology/name_map.h"

#include <fmt/core.h>

#include <unordered_map>
#include <unordered_set>

#include "common/core/error.h"
#include "common/topology/cursor.h"
#include "common/topology/description.h"

namespace sharedio::topology {
namespace {

using NameMap = std::unordered_map<Guid, std::string_view>;

NameMap parse_name_map(std::string_view text, const std::string& file) {
  NameMap names;
  for_each_text_line(text, [&](std::string_view line, std::size_t number) {
    const auto reject = [&](std::string_view cause) {
      throw InputError(
          fmt::format("{}:{}: {}: '{}'", file, number, cause, printable(trim(line), 80)));
    };
    Cursor cursor(line);
    if (cursor.rest().empty() || cursor.take("#")) return;
    Guid guid = 0;
    const bool has_guid = (cursor.take("0x") || cursor.take("0X")) && cursor.take_number(guid, 16);
    const auto bare = cursor.rest().substr(0, cursor.rest().find('#'));
    const auto name = trim(cursor.take("\"") ? cursor.take_until("\"").value_or("") : bare);
    if (!has_guid || name.empty()) reject("expected 0x<GUID> \"name\"");
    if (names.try_emplace(guid, name).first->second != name) reject("a second name for this GUID");
  });
  return names;
}

}  // namespace

void apply_name_map(Fabric& fabric, std::string_view text, const std::string& file) {
  const NameMap names = parse_name_map(text, file);
  std::unordered_set<Guid> seen;
  for (auto& chip : fabric.switches) {
    seen.insert(chip.guid);
    if (const auto name = names.find(chip.guid); name != names.end()) {
      chip.description = name->second;
    }
  }
  for (const auto& adapter : fabric.adapters) seen.insert(adapter.port_guid);
  for (auto& adapter : fabric.adapters) {
    auto name = names.find(adapter.node_guid);
    if (name == names.end()) name = names.find(adapter.port_guid);
    // -p gives only a port's GUID, which up to ConnectX-3 is the node's plus the port's number.
    const Guid derived = adapter.port_guid - adapter.number;
    if (name == names.end() && adapter.node_guid == 0 && !seen.contains(derived)) {
      name = names.find(derived);
    }
    if (name == names.end()) continue;
    // A map that gives only the host leaves the adapter's own name for the filter.
    const std::string label(read_description(adapter.description).label);
    adapter.description = name->second;
    if (read_description(name->second).label.empty()) adapter.description += " " + label;
  }
}

}  // namespace sharedio::topology
