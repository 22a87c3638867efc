// A fabric as a list of cables, each with both its ends and what lies below it.
#pragma once

#include <map>

#include "common/core/slurm_facts.h"
#include "common/topology/pods.h"
#include "common/topology/roster.h"

namespace sharedio::sweep {

using topology::Guid;
using topology::SwitchId;
using topology::SwitchPort;

struct End {
  SwitchPort at;  // For an adapter, the GUID is its port's. Port 0 is a switch as a whole.
  std::string name;
  bool is_switch = true;
};

// "leaf1 port 5"
std::string describe(const End& end);

struct Link {
  enum class Kind {
    uplink,   // Between two switches.
    adapter,  // From a switch to an adapter, or to the virtual switch of a shared one.
    inside,   // From a virtual switch to a node. It is no cable.
  };
  Kind kind = Kind::adapter;
  End lower;  // The one nearer to the nodes.
  End upper;
  SwitchId lower_switch = 0;  // Of an uplink.
  SwitchId upper_switch = 0;
  std::string rate;
  Names nodes;  // Those that use it, unless it is an uplink.
};

struct Plant {
  topology::Fabric fabric;
  topology::Graph graph;  // Without the strays.
  std::vector<topology::Stray> strays;
  std::vector<std::size_t> heights;  // These three are by switch.
  std::vector<std::size_t> pods;
  std::vector<Names> nodes_on;
  std::vector<Link> links;
  std::map<SwitchPort, std::size_t> link_at;  // From either end.
  std::map<std::string, std::vector<std::size_t>> links_of_node;

  End end_at(SwitchPort port) const;
  End whole(SwitchId id) const {
    return end_at({fabric.switches[graph.switches[id].chip].guid, 0});
  }
  SwitchId switch_of(Guid guid) const { return graph.id_of[fabric.index_of(guid)]; }
  bool has_switch(Guid guid) const;
  const Link* link_from(SwitchPort port) const;
  // The nodes on a switch, and on all below it.
  Names nodes_below(SwitchId id) const;
  Names nodes_behind(const Link& link) const;
  // For each node, the name of a switch that it is on.
  std::map<std::string, std::string> leaves() const;
};

// `nodes` are Slurm's, or none.
topology::Selection selection_for(const std::vector<Tray>& trays, const std::vector<Node>& nodes);

Plant make_plant(topology::Fabric fabric, const topology::Selection& selection);

}  // namespace sharedio::sweep
