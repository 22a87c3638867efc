#include "common/runner/port_notes.h"

#include "common/core/node_index.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "common/os/parallel.h"
#include "common/runner/perform.h"

namespace sharedio {
namespace {

constexpr std::size_t max_note_writers = 16;
constexpr int max_note_tries = 3;
// Far longer than another writer takes from its last reading of a Comment to its write.
constexpr Duration overwrite_time = 200ms;

// Returns those that Slurm has taken.
Changes write_notes(const Changes& notes) {
  std::vector<Changes> batches(std::min(max_note_writers, notes.size()));
  for (std::size_t i = 0; i < notes.size(); ++i) batches[i % batches.size()].push_back(notes[i]);
  in_parallel(batches.size(), [&](std::size_t i) {
    const auto error = perform(Write{batches[i]}).error;
    if (error.empty()) return;
    log("cannot note which ports are in use: {}", error);
    batches[i].clear();
  });
  Changes written;
  for (const auto& batch : batches) append(written, batch);
  return written;
}

Changes overwritten(Changes notes) {
  if (notes.empty()) return {};
  sleep_for(overwrite_time);
  SlurmQuery query;
  for (const auto& note : notes) query.nodes.push_back(note.node);
  const SlurmView view = perform(Look{.query = query}, {}).view.value_or(SlurmView());
  const NodeIndex index = index_nodes(view);
  std::erase_if(notes, [&](const Change& note) {
    return !index.contains(note.node) || index.at(note.node)->ports == note.ports;
  });
  return notes;
}

// When both nodes of a tray reboot, the host drains its client at this very moment. That writes the
// same Comment, and nobody but the gate could put the note back.
void keep_notes(Changes notes) {
  for (int tries = 1; tries <= max_note_tries; ++tries) {
    notes = overwritten(write_notes(notes));
    for (const auto& note : notes) {
      log("{} has lost its note of the ports, and {}", note.node,
          tries < max_note_tries ? "gets it again" : "reboots without it");
    }
  }
}

}  // namespace

void note_ports(const std::string& node, const std::vector<UsedPort>& ports) {
  if (!ports.empty()) keep_notes({put_ports(node, format_used_ports(ports))});
}

void note_ports(const Names& nodes, const Settings& settings) {
  const Result reading = perform(Look{.query = SlurmQuery{.nodes = nodes}}, {});
  if (!reading.view) return;
  const Result called =
      perform(Look{.peers = nodes}, {.settings = settings, .addresses = *reading.view});
  Changes notes;
  for (const auto& [node, peer] : called.peers) {
    if (!peer.ports.empty()) notes.push_back(put_ports(node, peer.ports));
  }
  keep_notes(std::move(notes));
}

}  // namespace sharedio
