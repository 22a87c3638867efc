// What `sharedio cancel` writes, by one reading of Slurm and the answers of the trays' daemons.
#pragma once

#include <unordered_set>

#include "common/core/node_index.h"
#include "common/core/record.h"
#include "common/partner/call.h"
#include "common/runner/tray_claims.h"

namespace sharedio {

// It is one of ours, and has no node of another tray.
bool holds_only(const Reservation& reservation, const Tray& tray);
// Its roll is to finish its steps, or one of them may still run.
bool is_to_be_spared(const Claim& claim);

class CancelPlan {
 public:
  CancelPlan(const Names& named, bool force, SlurmView view);

  const SlurmView& view() const { return view_; }
  // Throws if the reset can no longer be stopped.
  Changes changes_for(const Tray& tray) const;
  // Has the node's daemon stop expecting the port that it is drained for.
  std::optional<Change> forget_port(const std::string& name) const;
  // Those of them that take jobs again, by a reason that may have been a drain's or a DOWN's.
  std::map<std::string, Names> doubtful_reasons(const Names& nodes) const;
  // Those of them that a roll's step may have left off.
  Names left_dark(Names nodes) const;
  Names in_busy_steps(Names nodes) const;

 private:
  bool is_involved(const std::string& name) const;
  const Json* status_of(const std::string& name) const;  // Null if its daemon is silent.
  const Claims& claims_of(const std::string& name) const;
  Claims outages_on(const std::string& name) const;
  bool is_in_steps(const std::string& name) const;
  void spare_steps(const std::string& host) const;
  bool reboots_for_job(const Tray& tray, const Node& host) const;
  bool reset_may_come(const Tray& tray, const Node& host) const;
  bool withdraws_reboot(const Tray& tray, const Node& node) const;
  Claims claims_to_end(const Tray& group) const;
  void give_up_on(const Node& host, Changes& changes) const;
  void withdraw(Node node, bool cancels_reboot, Changes& changes) const;

  bool force_;
  std::unordered_set<std::string> named_;
  SlurmView view_;
  NodeIndex index_;
  std::map<std::string, Answer> answers_;
  TrayClaims claims_;
};

}  // namespace sharedio
