// What the protocol asks of the world, and what comes back.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>

#include "common/core/slurm_facts.h"
#include "common/core/tray.h"

namespace sharedio {

// Where a node's request stands.
enum class Phase {
  none,
  pending,       // Slurm holds the reboot until the host's own jobs end.
  looking,       // The gate has run, and the ResumeTimeout clock with it.
  reserved,      // A reservation holds it, and short jobs still run.
  handing_back,  // It is on its way from Slurm into the record.
  waiting,       // The record holds it until the clients are empty.
  asked,         // Slurm has it again.
  committing,    // The clients are told, and the tray is checked once more.
  resetting,     // RebootCommand has been started.
  failed,        // A site command failed. The tray stays drained.
  offering,      // The tray is kept empty for the requeued job that wants the reboot.
};

const char* name_of(Phase phase);
// The gate has run, and the reboot is still Slurm's.
inline bool is_at_gate(Phase phase) {
  return phase == Phase::looking || phase == Phase::committing;
}
// The host's record holds the request.
inline bool is_stored(Phase phase) {
  return phase == Phase::waiting || phase == Phase::asked || phase == Phase::failed;
}
// The reset may come at any moment.
inline bool is_committed(Phase phase) {
  return phase == Phase::committing || phase == Phase::resetting;
}

// What one daemon tells another about itself.
struct Peer {
  std::string boot;
  WallTime booted{};
  Phase phase = Phase::none;
  bool registered = false;  // slurmd has reported to Slurm in this boot.
  std::optional<Duration> link_up_for;
  bool busy = false;
  bool cancelled = false;  // Its last request ended without a reset.
  WallTime began{};
  std::vector<Job> obstacles;    // The jobs that its request waits for.
  bool acknowledged = false;     // It refuses launches, and has no write to Slurm under way.
  std::optional<Claims> claims;  // Those that it has stored. 0.1.0 sends none.
  bool informed = false;         // It has read Slurm since it started.
  // Its jobs between prolog and epilog, if it has heard of every launch since the boot.
  std::optional<std::vector<JobId>> jobs;
  std::string ports;         // Those that it uses, as a Comment has them.
  std::optional<Tray> tray;  // As its own file has it.
};

enum class Call {
  status,
  hint,     // Read Slurm again.
  prepare,  // The adapter is about to reset.
};

struct Sleep {
  Uptime until = never;
};

// The peers are called first, and then Slurm is read.
struct Look {
  Names peers;
  Call call = Call::status;
  Claims claims;  // For the peers to store.
  std::optional<SlurmQuery> query;
};

struct Write {
  Changes changes;
};

struct Power {
  Names nodes;
  bool on = false;
};

// Start RebootCommand.
struct Reset {};

using Step = std::variant<Sleep, Look, Write, Power, Reset>;

struct Result {
  std::string error;  // Empty on success.
  std::optional<SlurmView> view;
  std::map<std::string, Peer> peers;  // Those that answered.
  Names refused;                      // Those on which no daemon listens.
  // How each node's power command has ended. The text is empty if it has succeeded.
  std::map<std::string, std::string> switched;
};

}  // namespace sharedio
