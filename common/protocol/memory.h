// What a daemon remembers. It survives a restart of the daemon, and is lost with the boot: whatever
// must outlive that is in Slurm.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "common/core/hold.h"
#include "common/core/link.h"
#include "common/protocol/seal.h"

namespace sharedio {

struct Request {
  Phase phase = Phase::none;
  Record record;
  WallTime began{};
  Uptime entered{};  // When it last began to look, or to offer.

  WallTime stored{};        // When its record was last seen to wait, or its reservation was made.
  bool saved = false;       // Slurm has had the time to save that.
  bool clock_runs = false;  // Slurm has issued a reboot that its note does not show.

  bool is_power_up = false;  // The gate was called for a job.
  bool for_job = false;      // A job alone has asked for it, and it lapses with that job.
  bool clients_off = false;
  bool started = false;    // RebootCommand has been.
  bool unplanned = false;  // The node shuts down without Slurm's knowledge.
  bool no_backfill = false;
  WallTime reserved_from{};
  JobId watched_job = 0;
  std::string obstacle;

  SaveWatch seal_watch;
  bool seal_unheard = false;  // Some daemon has yet to store it, so the jobs need not be read yet.

  bool operator==(const Request&) const = default;
};

// A client's word that it keeps jobs off until its host has reset.
struct Promise {
  std::string host_boot;
  WallTime given{};
  bool link_dropped = false;
  std::string seal;  // The id of the claim that came with it. 0.1.0 sends none.

  bool operator==(const Promise&) const = default;
};

struct Memory {
  std::string boot;
  // For the gate on the controller, which has no boot: the host's, once it has been asked for it.
  std::optional<std::string> heard_boot;
  Link link;
  bool registered = false;
  bool was_up = false;  // Slurm has taken this boot in, and the node was not DOWN then.
  bool boot_wait_over = false;

  bool gate_called = false;
  WallTime gate_time{};
  Request request;
  bool cancelled = false;  // The last request ended without a reset.

  PartnerTrays disputed_trays;  // Of the partners whose file disagrees with ours.

  Claims claims;          // The tray's.
  std::string own_claim;  // The id of the last that this host sealed for its reboot.
  std::optional<Promise> promise;
  bool has_heard_host = false;
  bool host_has_request = false;
  bool host_going_down = false;

  std::optional<Record> outage;  // That of a command of 0.1.0, which has no claim.
  bool sealed = false;           // Empty in that outage or in a service, so launches are refused.

  // What a resume by 0.1.0 has taken off the node, and it had yet to put back.
  std::optional<Record> erased;
  // When we caused this boot of a host, until Slurm has taken it in.
  std::optional<WallTime> summoned;

  // Another's drain or DOWN on it while Slurm takes it for powered down. A registration erases the
  // reason.
  std::string reason_asleep;
  bool down_asleep = false;
  Uptime next_wake{};  // When Slurm may be asked again to wake this node.

  WallTime refused{};        // When we last failed a prolog.
  WallTime refusal_owned{};  // The same, once Slurm's drain for that has been dealt with.
  std::set<JobId> jobs;      // Between their prolog and epilog.

  bool is_claimed(std::string_view node) const {
    return outage || std::ranges::any_of(claims, [&](auto& c) { return c.holds(node); });
  }
  // For a command that may pull the node, switch it off or reset its adapter.
  bool is_out(std::string_view node) const {
    return outage || std::ranges::any_of(claims, [&](const Claim& claim) {
             return claim.holds(node) && is_outage(cause_of(claim.kind));
           });
  }
  bool operator==(const Memory&) const = default;
};

}  // namespace sharedio
