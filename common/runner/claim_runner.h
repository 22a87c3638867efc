// Drives a command's claim on its trays: `converge` drains their nodes, and `advance` seals them.
// guard, service and power differ only in what they do once it may act.
#pragma once

#include <set>
#include <vector>

#include "common/core/node_index.h"
#include "common/core/site_config.h"
#include "common/runner/sealer.h"

namespace sharedio {

inline constexpr Duration pulse_interval = 3s;
// A command that has not renewed its claim for this long is taken for dead.
inline constexpr std::chrono::seconds pulse_patience = 15s;

class ClaimRunner {
 public:
  // With `force`, a host whose daemon cannot be reached is taken to have none.
  ClaimRunner(const Config& config, const Names& nodes, ClaimKind kind, std::string text,
              bool force);

  // The Gb/s of each node, to be stored with the claim at its next change, for a later check.
  void keep_rates(std::map<std::string, double> rates) { rates_ = std::move(rates); }

  const Claim& claim() const { return claim_; }
  // By its text only where a daemon of 0.1.0 has put our record back, which drops the id.
  bool owns(const Claim& claim) const {
    return claim.id.empty() ? claim.text.ends_with(text_) : claim.id == claim_.id;
  }
  bool holds(const std::string& node) const { return nodes_.contains(node); }
  // The claimed nodes, and the hosts that store their claims.
  Names nodes_to_read() const { return nodes_of(trays_); }

  // The hosts on which `service end` has ended this repair. Any other claim carries on.
  Names withdrawn_on(const SlurmView& view) const;
  // The writes that store the claim and drain its nodes, by a reading of those nodes.
  Changes plan(const SlurmView& view);
  // Makes them, and tells the daemons. True if every node was drained already.
  bool hold(const SlurmView& view);
  // One step towards the seal, by a reading that has the settings too. True once the command may
  // act, provided that the reading had the jobs. Otherwise read again.
  bool seal(const SlurmView& view, bool empty);

  // Sealed or blocked, and not by a job, so the next reading can do without them.
  bool waits() const { return waits_; }
  // Whom it waits for. Empty if it only waits for Slurm to save the seal.
  const Names& obstacles() const { return obstacles_; }
  const Sealer& sealer() const { return sealer_; }
  // Hosts that run 0.1.0, which knows no claims.
  Names old_hosts() const;

  // Shows others that the command still runs. False once someone has ended the claim.
  bool renew();
  // The command is over and the seal stays: because its work is done, or because it has failed.
  // `failures` has the text for each tray in which that work has failed, by host.
  void leave(std::string text, std::map<std::string, std::string> failures);
  void fail(std::string text);
  void end();
  // Ends the claims that this one replaces, so that a repeated command adds none. Returns their
  // texts.
  std::set<std::string> supersede(const SlurmView& view) const;

 private:
  Claim claim_on(const Tray& tray) const;
  void take_in(const NodeIndex& nodes);
  bool is_shown(const NodeIndex& nodes) const;
  void move_to(ClaimStage stage);
  void stay(std::string text);
  void write_claim();
  void call_daemons(Call call);
  Changes drain(const Node& node, const Claims& claims) const;

  Settings settings_;
  std::vector<Tray> trays_;
  std::set<std::string> nodes_;
  std::map<std::string, double> rates_;
  std::map<std::string, std::string> failures_;
  bool force_;
  std::string text_;  // The claim's first.
  Claim claim_;
  Claim as_moved_;  // Without the pulses since.
  // The claims that were there before ours, by id. Two commands cannot each have the other's here.
  std::set<std::string> older_;
  SlurmView addresses_;
  Sealer sealer_;
  bool waits_ = false;
  // As of the last reading. A command that asks again has waited for another.
  bool may_act_ = false;
  Names obstacles_;
};

}  // namespace sharedio
