// A command's claim on the trays whose adapter it may reset. The daemon's own is in
// common/protocol, and both follow `advance`.
#pragma once

#include <functional>
#include <vector>

#include "common/core/node_index.h"
#include "common/core/settings.h"
#include "common/protocol/seal.h"

namespace sharedio {

inline constexpr Duration pulse_interval = 3s;

class TraySeals {
 public:
  // With `force`, a host whose daemon cannot be reached is taken to have none.
  TraySeals(Settings settings, std::vector<Tray> trays, ClaimKind kind, bool force);

  // One round, on a reading of the trays' nodes and of the settings. True once the command may act,
  // provided that the reading had the jobs too. Otherwise read again.
  bool hold(const SlurmView& view, bool empty);
  // Sealed or blocked, and not by a job, so the next reading can do without them.
  bool waits() const { return waits_; }
  // Whom it waits for. Empty if it only waits for Slurm to save the seal.
  const Names& obstacles() const { return obstacles_; }
  // Hosts that run 0.1.0, which knows no claims. Known after the first round.
  const Names& old_hosts() const { return old_hosts_; }
  const Claim& claim() const { return claim_; }

  // Shows others that the command still runs. False once someone has ended the claim.
  bool renew();
  // Keeps the seal, and shows others that the command has done its work.
  void leave();
  void end();

 private:
  void move_to(ClaimStage stage);
  void write_claim();
  void beat();
  void call_daemons();

  Settings settings_;
  std::vector<Tray> trays_;
  bool force_;
  Claim claim_;
  Claim as_moved_;  // Without the pulses since.
  SlurmView addresses_;
  std::optional<Result> called_;
  std::map<std::string, SaveWatch> watches_;
  bool waits_ = false;
  Names obstacles_;
  Names old_hosts_;
};

// Each tray's claims, by its host, as far as Slurm or any of its daemons knows them.
std::map<std::string, Claims> gather_claims(const Settings& settings,
                                            const std::vector<Tray>& trays, const SlurmView& view);

// Ends the sealed claims that pass the filter. The daemons learn of it with their next hint.
Changes end_claims(const std::map<std::string, Claims>& claims,
                   const std::function<bool(const Claim&)>& filter);

}  // namespace sharedio
