// A fabric that a test cables up, and prints as ibnetdiscover would.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "common/topology/tree.h"

namespace sharedio::topology {

class Wiring {
 public:
  using Id = std::size_t;

  Id add_switch(const std::string& description, unsigned ports = 36);
  Id add_adapter(Id leaf, const std::string& description);
  void cable(Id a, Id b);
  // An adapter with this label for each node of the host list.
  void add_hosts(Id leaf, const std::string& hostlist, const std::string& label = "HCA-1");
  // A switch with these hosts, cabled to each of `spines`.
  Id add_leaf(const std::string& name, const std::string& hostlist,
              const std::vector<Id>& spines = {});

  static Guid guid(Id device) { return 0x0002c90300000000 + 16 * device; }

  // A seed other than 0 shuffles the records or lines.
  std::string plain(unsigned seed = 0) const;
  std::string ports(unsigned seed = 0) const;

 private:
  struct Device {
    bool is_switch;
    std::string description;
    unsigned ports;
    std::vector<std::pair<Id, unsigned>> links;  // The far device and port, from port 1 up.
  };
  Guid port_guid(Id device, unsigned port) const;

  std::vector<Device> devices_;
};

// A dump taken through every step.
struct Result {
  explicit Result(const std::string& dump, const Selection& selection = {},
                  const std::vector<NamedSet>& splits = {});

  // Each switch's host list of nodes or of children, by its name.
  std::map<std::string, std::string> lines() const;

  Graph graph;
  Roster roster;
  Placement placement;
  Tree tree;
};

using Lines = std::map<std::string, std::string>;

// The message of the InputError that `action` throws, or "accepted".
std::string refusal(const std::function<void()>& action);

}  // namespace sharedio::topology
