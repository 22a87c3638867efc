#include "tests/unit/topology/wiring.h"

#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "common/core/error.h"
#include "common/core/hostlist.h"
#include "common/topology/dump.h"

namespace sharedio::topology {
namespace {

std::string shuffled(Names pieces, unsigned seed) {
  if (seed != 0) std::shuffle(pieces.begin(), pieces.end(), std::mt19937(seed));
  return join(pieces, "");
}

}  // namespace

Wiring::Id Wiring::add_switch(const std::string& description, unsigned ports) {
  devices_.push_back({true, description, ports});
  return devices_.size() - 1;
}

Wiring::Id Wiring::add_adapter(Id leaf, const std::string& description) {
  devices_.push_back({false, description, 1});
  cable(leaf, devices_.size() - 1);
  return devices_.size() - 1;
}

void Wiring::cable(Id a, Id b) {
  devices_[a].links.emplace_back(b, devices_[b].links.size() + (a == b ? 2 : 1));
  devices_[b].links.emplace_back(a, devices_[a].links.size());
}

void Wiring::add_hosts(Id leaf, const std::string& hostlist, const std::string& label) {
  for (const auto& node : expand_hostlist(hostlist)) {
    add_adapter(leaf, fmt::format("{} {}", node, label));
  }
}

Wiring::Id Wiring::add_leaf(const std::string& name, const std::string& hostlist,
                            const std::vector<Id>& spines) {
  const Id leaf = add_switch(name);
  add_hosts(leaf, hostlist);
  for (const Id spine : spines) cable(leaf, spine);
  return leaf;
}

Guid Wiring::port_guid(Id device, unsigned port) const {
  return guid(device) + (devices_[device].is_switch ? 0 : port);
}

std::string Wiring::plain(unsigned seed) const {
  const auto id = [&](Id i) {
    return fmt::format("\"{}-{:016x}\"", devices_[i].is_switch ? 'S' : 'H', guid(i));
  };
  const auto end = [&](Id i, unsigned port) {
    return devices_[i].is_switch ? fmt::format("[{}]", port)
                                 : fmt::format("[{}]({:x}) ", port, port_guid(i, port));
  };
  Names records;
  for (Id i = 0; i < devices_.size(); ++i) {
    const Device& device = devices_[i];
    std::string text =
        fmt::format("\nvendid=0x2c9\ndevid=0x1003\n{}\t{} {}\t\t# \"{}\"\n",
                    device.is_switch ? "Switch" : "Ca", device.ports, id(i), device.description);
    unsigned port = 0;
    for (const auto& [far, far_port] : device.links) {
      text += fmt::format("{}\t{}{}\t\t# {}\"{}\" lid 7 4xNDR\n", end(i, ++port), id(far),
                          end(far, far_port), device.is_switch ? "" : "lid 3 lmc 0 ",
                          devices_[far].description);
    }
    records.push_back(text);
  }
  return "#\n# Topology file: generated on Mon Jul 25 11:30:26 2016\n#\n" + shuffled(records, seed);
}

std::string Wiring::ports(unsigned seed) const {
  const auto end = [&](Id i, unsigned port) {
    return fmt::format("{} {:5} {:2} {:#018x}", devices_[i].is_switch ? "SW" : "CA", i + 1, port,
                       port_guid(i, port));
  };
  Names lines;
  for (Id i = 0; i < devices_.size(); ++i) {
    const Device& device = devices_[i];
    unsigned port = 0;
    for (const auto& [far, far_port] : device.links) {
      lines.push_back(fmt::format("{} 4x NDR - {} ( '{}' - '{}' )\n", end(i, ++port),
                                  end(far, far_port), device.description,
                                  devices_[far].description));
    }
    // Of the ports with no link, the last is enough to show how many there are.
    if (port < device.ports) {
      lines.push_back(
          fmt::format("{} 4x ???{:36}'{}'\n", end(i, device.ports), "", device.description));
    }
  }
  return shuffled(lines, seed);
}

Result::Result(const std::string& dump, const Selection& selection,
               const std::vector<NamedSet>& splits) {
  const Fabric fabric = read_dump(dump, "dump");
  graph = make_graph(fabric);
  roster = make_roster(fabric, graph, selection);
  placement = place(graph, roster.members);
  tree = make_tree(graph, roster.members, placement, splits);
}

Lines Result::lines() const {
  Lines lines;
  for (const auto& entry : tree) {
    lines[entry.name] = compress_hostlist(entry.nodes.empty() ? entry.children : entry.nodes);
  }
  return lines;
}

std::string refusal(const std::function<void()>& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

}  // namespace sharedio::topology
