// sharedio-discover DEVICE PORT: scans the fabric, and prints it as ibnetdiscover would, less what
// a topology does not need. An empty DEVICE and a PORT of 0 leave the choice to the library.
#include <fmt/core.h>
#include <infiniband/ibnetdisc.h>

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

void print_node(const ibnd_node_t& node) {
  const char letter = kind_letter(node);
  const auto* const kind = letter == 'S' ? "Switch" : letter == 'H' ? "Ca" : "Rt";
  // A node sets its own description, so it may hold a line break. Before rdma-core 43, one of full
  // length has no terminator.
  const std::string_view description(node.nodedesc, ::strnlen(node.nodedesc, IB_SMP_DATA_SIZE));
  fmt::print("{} {} \"{}-{:x}\" # \"{}\"\n", kind, node.numports, letter, node.guid,
             sharedio::printable(sharedio::trim(description)));
  for (int number = 1; number <= node.numports; ++number) {
    const ibnd_port_t* const port = node.ports[number];
    if (port == nullptr || port->remoteport == nullptr) continue;
    const ibnd_port_t& far = *port->remoteport;
    fmt::print("[{}]({:x}) \"{}-{:x}\"[{}]({:x})\n", number, port->guid, kind_letter(*far.node),
               far.node->guid, far.portnum, far.guid);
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
