// Taking nodes out for an admin's command, and giving them back. Each node gets a record, which its
// daemon puts back if anything erases it. A tray whose host is among them is sealed too.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>

#include "common/arguments/command.h"
#include "common/core/record.h"
#include "common/runner/tray_seals.h"

namespace sharedio {

// The options that all these commands have.
struct OutageOptions {
  std::string reason;
  bool force = false;
  bool dry_run = false;
  std::optional<double> timeout;

  void add_to(Command& command);
  // Throws on --force without a reason, and in observe mode.
  void check() const;
};

// Every node of the trays that these nodes are in.
Names whole_trays(const Names& nodes);

// "by root", or "by root: <reason>"
std::string by_whom(const std::string& reason);
// "repair: n001 <state>"
std::string outage_text(Cause cause, const std::string& node, const std::string& state);

class Outage {
 public:
  // Each node's reason is its name and then `text`.
  Outage(Names nodes, Cause cause, std::string text);

  // While this is set, the drain lapses by itself unless `drain` goes on being called.
  void set_lease(std::optional<std::chrono::seconds> lease) { lease_ = lease; }

  // Whether every node had its record already. Only service replaces another outage's record.
  bool drain(const SlurmView& view, bool dry_run) const;

  // The same with no seal to follow. The records name a claim all the same, for `give_back` to end.
  void drain_and_leave(bool dry_run);

  // Drains, and returns true once no job is left and none can start. False on an interrupt or at
  // the timeout. A dry run only prints, and returns false. Under a lease it seals nothing.
  bool take_out(const OutageOptions& options);
  // False if someone has ended the seal that `take_out` has set.
  bool renew_seal() { return !seals_ || seals_->renew(); }
  // Ends that seal, if any. The daemons then begin to release their nodes by themselves.
  void unseal();
  void leave_seal() {
    if (seals_) seals_->leave();
  }

  // Whether this is the record that `drain` writes.
  bool owns(const std::string& node, const Record& record) const;

 private:
  std::optional<Record> wanted(const Node& node) const;
  bool daemons_refuse_launches(const SlurmView& view) const;
  bool hold_seals(const SlurmView& view, bool empty);
  void supersede_older_seals() const;

  Names nodes_;
  Cause cause_;
  std::string text_;
  std::optional<std::chrono::seconds> lease_;
  std::optional<TraySeals> seals_;
  std::string unsealed_claim_;
  std::set<std::string> said_;
};

// Ends the seals of these nodes' trays that pass the filter. Returns the nodes of the trays
// that had any. Their daemons begin to release them at once.
Names unseal_trays(const Names& nodes, const std::function<bool(const Claim&)>& filter,
                   bool dry_run);

using RecordFilter = std::function<bool(const std::string& node, const Record& outage)>;

// Has the daemons undrain the nodes whose outage passes the filter, each once its link is good.
// `untouched` says that nothing has been reset, so that a node with no daemon is undrained too.
// Returns the nodes, less those whose daemon was quicker.
Names give_back(const Names& nodes, const RecordFilter& filter, bool untouched, bool dry_run);

// Undoes the drains that have been given back on nodes that power saving has switched off. They
// have no daemon to do it, and Slurm wakes no drained node. `sharedio wait` checks the link when it
// does. Returns the nodes.
Names release_sleepers(const Names& nodes, bool dry_run);

// Whether all have lost that drain in time. Says which have not, and why. `given` and `unsealed`
// may overlap, and a node that we hold for another cause is passed over.
bool await_return(const Names& given, const Names& unsealed, Duration limit);

// Runs `release`, and again if slurmctld has restarted meanwhile and so may have lost it. Returns
// its last result. From then on, the daemons that have seen the release see it through.
bool despite_crashes(const std::function<bool()>& release);

}  // namespace sharedio
