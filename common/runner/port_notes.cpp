#include "common/runner/port_notes.h"

#include "common/os/log.h"
#include "common/os/parallel.h"
#include "common/runner/perform.h"

namespace sharedio {
namespace {

constexpr std::size_t max_note_writers = 16;

void write_notes(const Changes& notes) {
  if (const auto error = perform(Write{notes}).error; !error.empty())
    log("cannot note which ports are in use: {}", error);
}

}  // namespace

void note_ports(const std::string& node, const std::vector<UsedPort>& ports) {
  if (!ports.empty()) write_notes({put_ports(node, format_used_ports(ports))});
}

void note_ports(const Names& nodes, const Settings& settings) {
  const Result reading = perform(Look{.query = SlurmQuery{.nodes = nodes}}, {});
  if (!reading.view) return;
  const Result called =
      perform(Look{.peers = nodes}, {.settings = settings, .addresses = *reading.view});
  std::vector<Changes> batches(std::min(max_note_writers, called.peers.size()));
  for (std::size_t turn = 0; const auto& [node, peer] : called.peers) {
    if (!peer.ports.empty())
      batches[turn++ % max_note_writers].push_back(put_ports(node, peer.ports));
  }
  in_parallel(batches.size(), [&](std::size_t i) { write_notes(batches[i]); });
}

}  // namespace sharedio
