// sharedio-discover DEVICE PORT: scans the fabric, and prints it as ibnetdiscover would, less what
// we do not need. An empty DEVICE and a PORT of 0 leave the choice to the library. It adds:
//
//   #lid PORT-GUID LID
//   #port SWITCH-GUID PORT STATE PHYSICAL-STATE    for one that is neither at work nor empty
#include <fmt/core.h>
#include <infiniband/ibnetdisc.h>

#include <bit>
#include <cstring>
#include <memory>

#include "common/core/text.h"

namespace {

// As OpenSM does by default. These packets have no flow control, so many more would be dropped.
constexpr unsigned queries_in_flight = 4;

struct DestroyFabric {
  void operator()(ibnd_fabric_t* fabric) const noexcept { ibnd_destroy_fabric(fabric); }
};

char kind_letter(const ibnd_node_t& node) {
  return node.type == IB_NODE_SWITCH ? 'S' : node.type == IB_NODE_CA ? 'H' : 'R';
}

unsigned field_of(const ibnd_port_t& port, MAD_FIELDS field) {
  return mad_get_field(const_cast<std::uint8_t*>(port.info), 0, field);
}

// Each of these fields has one bit set.
const char* name_by_bit(unsigned bits, std::initializer_list<const char*> names) {
  const auto place = static_cast<std::size_t>(std::countr_zero(bits));
  return place < names.size() ? names.begin()[place] : "?";
}

std::string rate_of(const ibnd_port_t& port) {
  constexpr unsigned has_extended_speeds = 1U << 14U;
  const ibnd_port_t* const able = port.node->type == IB_NODE_SWITCH ? port.node->ports[0] : &port;
  const bool may_be_extended =
      able != nullptr && (field_of(*able, IB_PORT_CAPMASK_F) & has_extended_speeds) != 0;
  const unsigned extended = may_be_extended ? field_of(port, IB_PORT_LINK_SPEED_EXT_ACTIVE_F) : 0;
  return fmt::format(
      "{}x{}", name_by_bit(field_of(port, IB_PORT_LINK_WIDTH_ACTIVE_F), {"1", "4", "8", "12", "2"}),
      extended != 0
          ? name_by_bit(extended, {"FDR", "EDR", "HDR", "NDR"})
          : name_by_bit(field_of(port, IB_PORT_LINK_SPEED_ACTIVE_F), {"SDR", "DDR", "QDR"}));
}

void print_state(const ibnd_port_t& port) {
  constexpr unsigned active = 4;
  constexpr unsigned polling = 2;
  if (port.node->type != IB_NODE_SWITCH)
    return fmt::print("#lid {:x} {}\n", port.guid, port.base_lid);
  const unsigned state = field_of(port, IB_PORT_STATE_F);
  const unsigned physical = field_of(port, IB_PORT_PHYS_STATE_F);
  if (port.remoteport != nullptr ? state != active : physical > polling)
    fmt::print("#port {:x} {} {} {}\n", port.node->guid, port.portnum, state, physical);
}

void print_node(const ibnd_node_t& node) {
  const char letter = kind_letter(node);
  const auto* const kind = letter == 'S' ? "Switch" : letter == 'H' ? "Ca" : "Rt";
  // A node sets its own description, so it may hold a line break. Before rdma-core 43, one of full
  // length has no terminator.
  const std::string_view description(node.nodedesc, ::strnlen(node.nodedesc, IB_SMP_DATA_SIZE));
  fmt::print("{} {} \"{}-{:x}\" # \"{}\"\n", kind, node.numports, letter, node.guid,
             sharedio::printable(sharedio::trim(description)));
  if (letter == 'S') fmt::print("#lid {:x} {}\n", node.guid, node.smalid);
  for (int number = 1; number <= node.numports; ++number) {
    const ibnd_port_t* const port = node.ports[number];
    if (port != nullptr) print_state(*port);
    if (port == nullptr || port->remoteport == nullptr) continue;
    const ibnd_port_t& far = *port->remoteport;
    fmt::print("[{}]({:x}) \"{}-{:x}\"[{}]({:x}) # {}\n", number, port->guid,
               kind_letter(*far.node), far.node->guid, far.portnum, far.guid, rate_of(*port));
  }
}

}  // namespace

int main(int argc, char** argv) {
  const auto port = argc == 3 ? sharedio::parse_number<int>(argv[2]) : std::nullopt;
  if (!port) {
    fmt::print(stderr, "This is a helper of `sharedio topology`, not a command.\n");
    return 2;
  }
  ibnd_config_t config{.max_smps = queries_in_flight};
  const std::unique_ptr<ibnd_fabric_t, DestroyFabric> fabric(
      ibnd_discover_fabric(*argv[1] == '\0' ? nullptr : argv[1], *port, nullptr, &config));
  if (!fabric) return 1;
  for (const ibnd_node_t* node = fabric->nodes; node != nullptr; node = node->next) {
    print_node(*node);
  }
  return std::fflush(stdout) == 0 ? 0 : 1;
}
