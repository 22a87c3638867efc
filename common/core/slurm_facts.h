// What Slurm says about nodes, jobs, reservations and itself, free of its headers and releases.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/core/claim.h"
#include "common/core/text.h"
#include "common/core/time.h"

namespace sharedio {

enum class NextState { none, resume, down };

struct Node {
  std::string name;
  std::string address;   // NodeAddr
  std::string hostname;  // NodeHostname
  bool allocated = false;
  bool down = false;
  bool future = false;
  bool drain = false;
  bool fail = false;
  bool completing = false;
  bool not_responding = false;
  bool reboot_requested = false;
  bool reboot_issued = false;
  bool powering_up = false;
  bool powered_down = false;  // Or on its way there.
  // INVAL: it lacks something that slurm.conf promises. Slurm refuses to resume or undrain it, and
  // goes on showing its reboot as issued if it comes back so.
  bool invalid = false;
  NextState next = NextState::none;
  bool asap_drain = false;  // The drain came with `reboot ASAP`, and was not there before.
  std::string reason;
  WallTime reason_time{};
  WallTime boot_time{};
  WallTime slurmd_start{};
  std::string features;  // The available ones, with commas between.
  std::string hold;      // This, the claims and the ports are in its Comment.
  Claims claims;
  std::string ports;
  std::optional<std::uint32_t> reason_uid;

  bool drained() const { return drain || fail; }
  bool has_reboot() const { return reboot_requested || reboot_issued; }
  bool runs_jobs() const { return allocated && !boot_awaited() && !powered_down; }
  bool may_be_off() const { return powered_down || not_responding; }
  // A drain now would requeue that job.
  bool wakes_for_job() const { return allocated && (powering_up || powered_down); }
  // Slurm has sent the node a reboot, and counts towards ResumeTimeout.
  bool boot_awaited() const { return reboot_issued || powering_up; }
};

using JobId = std::uint32_t;

enum class JobState { pending, configuring, running, suspended, completing };

struct Job {
  JobId id = 0;
  std::string user;
  JobState state = JobState::running;
  Names nodes;          // Of the nodes asked about, those that it occupies.
  WallTime end{};       // The latest that it can end. The epoch if that is not known.
  WallTime eligible{};  // A requeued job may not start before this.
  bool wants_reboot = false;
  WallTime start{};
};

struct Reservation {
  std::string name;
  Names nodes;
  WallTime start{};
  WallTime end{};
};

struct SlurmSettings {
  int return_to_service = 0;
  std::chrono::seconds resume_timeout = 60s;
  WallTime controller_started{};  // Or when a backup took over.
  std::uint32_t slurm_user = 0;
  bool reboot_from_controller = false;
  bool power_saving = false;
  bool power_actions = false;  // From 26.05, any of them may run the gate on the controller.
  bool prolog_in_job = false;  // Slurm then skips the prolog of a SPANK plugin.
  std::size_t node_count = 0;
  std::map<std::string, std::string> partitions;  // Name to host list.
};

struct NodeSet {
  std::string name;
  std::string nodes;  // A host list, or ALL.
  std::string feature;
};

// A switch or a block.
struct TopologyUnit {
  std::string name;
  std::string nodes;  // All that are under it.
  bool is_lowest = true;
  bool is_block = false;
};

// One reading of Slurm. Its parts are read in the order that they stand here.
struct SlurmQuery {
  Names nodes;
  bool all_nodes = false;
  bool jobs = false;  // Those that occupy the nodes.
  // Only these, pending ones too. Without them the controller sends its whole job table.
  std::optional<std::vector<JobId>> job_ids;
  bool reservations = false;
  bool settings = false;
};

struct SlurmView {
  std::vector<Node> nodes;  // Names that Slurm does not know are left out.
  std::optional<std::vector<Job>> jobs;
  std::optional<std::vector<Reservation>> reservations;
  std::optional<SlurmSettings> settings;

  const Node* find(std::string_view name) const {
    for (const auto& node : nodes) {
      if (node.name == name) return &node;
    }
    return nullptr;
  }
};

// One write to Slurm. Each can be repeated safely.
struct Change {
  enum class Kind {
    drain,
    fail,
    down,
    undrain,
    resume,
    set_reason,
    clear_reason,  // Removes what is left of our record, if `reason` is still the node's.
    reboot,
    cancel_reboot,
    end_power_up,  // The node is running already: stop waiting for it to boot.
    cancel_job,
    reserve,  // Creates the reservation, or moves it. Without nodes, it only moves one.
    unreserve,
    put_claims,  // Merges them into the Comment as it is at that moment.
    drop_claims,
    drop_hold,
    put_ports,
    power_up,  // Has Slurm wake a node that it takes for powered down.
  };
  Kind kind = Kind::drain;
  std::string node;  // A host list for `reserve`.
  std::string reason;
  bool force = false;  // 26.05's FORCE, for a reboot. It kills the node's jobs.
  JobId job = 0;
  std::string reservation;
  WallTime start{};
  WallTime end{};
  std::optional<std::string> hold;  // For the Comment, in the same update. Empty removes it.
  Claims claims;
  std::optional<std::string> ports;
  // Slurm has no compare-and-set. But the write is refused unless, a moment before it, the node
  // still has this `state_of`.
  std::optional<std::string> basis;

  bool changes_comment() const { return hold || ports || !claims.empty(); }
  // The node is read again a moment before it.
  bool is_checked() const {
    return changes_comment() || basis || kind == Kind::down || kind == Kind::end_power_up ||
           kind == Kind::power_up;
  }
  bool operator==(const Change&) const = default;
};

using Changes = std::vector<Change>;

// All that a write may overwrite, or may have been decided by.
inline std::string state_of(const Node& node) {
  std::string state =
      node.reason + node.hold + static_cast<char>('0' + static_cast<int>(node.next));
  for (const bool flag : {node.down, node.drain, node.fail, node.reboot_requested,
                          node.reboot_issued, node.powering_up, node.invalid}) {
    state += flag ? '1' : '0';
  }
  return std::to_string(stable_hash(state));
}
inline constexpr const char* overtaken = "the node has changed since it was read";
// `fresh` is the node a moment before the write. A DOWN would kill a job that has landed on it.
inline bool is_overtaken(const Change& change, const Node& fresh) {
  return (change.kind == Change::Kind::down && fresh.allocated) ||
         (change.basis && change.basis != state_of(fresh));
}

inline Change put_claims(const std::string& node, const Claims& claims) {
  return {.kind = Change::Kind::put_claims, .node = node, .claims = claims};
}
inline Change drop_claims(const std::string& node, const Claims& claims) {
  return {.kind = Change::Kind::drop_claims, .node = node, .claims = claims};
}
inline Change put_ports(const std::string& node, const std::string& word) {
  return {.kind = Change::Kind::put_ports, .node = node, .ports = word};
}
inline Comment comment_after(const Change& change, Comment comment) {
  comment.ports = change.ports.value_or(comment.ports);
  comment.hold = change.hold.value_or(comment.hold);
  comment.claims = change.kind == Change::Kind::drop_claims
                       ? without(std::move(comment.claims), change.claims)
                       : merged(std::move(comment.claims), change.claims);
  return comment;
}

inline void append(Changes& changes, const Changes& more) {
  changes.insert(changes.end(), more.begin(), more.end());
}

}  // namespace sharedio
