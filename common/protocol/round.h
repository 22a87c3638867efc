// One round of the protocol: a fresh reading of Slurm in, at most one step out. Every step is
// followed by a new reading, so each decision may be repeated, or cut off, at any point.
#pragma once

#include <functional>
#include <optional>
#include <utility>

#include "common/core/tray.h"
#include "common/protocol/memory.h"

namespace sharedio {

struct Rules {
  std::string node;
  Tray tray;
  std::optional<Names> ports;
  std::size_t configured_nodes = 0;
  Duration link_stable_time = 10s;
  Duration adapter_wait_time = 120s;
  Duration asap_check_time = 300s;
  bool backfill = false;
  // Whether a reason is one for which the whole tray is taken out. Empty if the site has none.
  std::function<bool(const std::string&)> is_hardware_reason;
  // This is the gate on the controller, acting for the host.
  bool on_controller = false;
  std::string gate_id;  // Tells that gate from any other.

  bool borrows_adapter() const { return tray.borrows_adapter(node); }
  // The nodes that lose their link when this one resets.
  Names dependants() const { return tray.lends_adapter(node) ? tray.clients : Names(); }
};

struct Facts {
  const Rules& rules;
  Now now;
  WallTime read_from;  // When the reading began. The controller may have crashed during it.
  const SlurmView& view;
  const Node& self;
  const SlurmSettings& settings;
  const std::map<std::string, Peer>& peers;  // Those that answered in this round.
  const Names& refused;
  Call call = Call::status;
  bool called = false;         // Whether the peers were called at all.
  bool jobs_failed = false;    // The job list is missing because reading it failed.
  bool every_job = false;      // The list lacks none that has started on the tray.
  std::vector<JobId> job_ids;  // Those that were asked for by name, so that pending ones show.
  bool link_may_write = true;
  bool may_power_on = true;  // False for a while after that has failed.
  std::string health_fault;

  const Peer* peer(const std::string& name) const {
    const auto found = peers.find(name);
    return found == peers.end() ? nullptr : &found->second;
  }
};

// Nothing means that this part has no work. An empty Look means: read again at once.
using Decision = std::optional<Step>;

inline Decision writing(Changes changes) {
  return changes.empty() ? Decision() : Write{std::move(changes)};
}

Decision decide_round(const Facts& facts, Memory& memory);

// Its parts, in their order.

// Brings this node's copy of the tray's claims up to date.
void follow_claims(const Facts& facts, Memory& memory);
// Whether a client's host has a request, and whether the reset may come at any moment.
void follow_host(const Facts& facts, Memory& memory);
// On a host: seals the tray for as long as its reset may come, and keeps the Comment up to date.
Decision store_claims(const Facts& facts, Memory& memory);
// Gives back a reason that Slurm has erased, and that `note_reason` has seen in any earlier
// reading.
Decision restore_reason(const Facts& facts, const Memory& memory);
void note_reason(const Node& self, Memory& memory);
// Makes the drain for a job that this node has refused into one of ours.
Decision own_refusal(const Facts& facts, Memory& memory);
// This node's own reboot, up to the reset.
Decision decide_request(const Facts& facts, Memory& memory);
// On a host: whether it undoes this client's drain if the client cannot.
bool is_hosts_to_undo(const Node& client, const Rules& rules, const Memory& memory, Now now);
// What a request leaves behind, once it has been cancelled or the node has booted.
Decision decide_aftermath(const Facts& facts, Memory& memory);
// This node's own drain, for any cause but its own request.
Decision decide_hold(const Facts& facts, Memory& memory);

}  // namespace sharedio
