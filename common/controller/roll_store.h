// A roll that has a name, as a folder of StateDirectory/rolls. Whoever holds its lock drives it.
//
//   spec.json    What was asked for.
//   order.json   What the admin wants now. Only `sharedio roll` writes it.
//   state.json   How it stands. Only its driver writes this and the next.
//   trays.json   How each tray stands.
//   detached     While this is there, sharedioctld keeps a driver running.
//   log          What that driver has printed.
//   output/      That of each step.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "common/os/folder.h"
#include "common/roll/roll.h"

namespace sharedio {

struct RollSpec {
  std::string name;
  std::string key;
  std::string owner;
  WallTime created{};
  std::string nodes;  // A host list.
  std::string reason;
  std::string steps_file;
  std::string steps;  // The text that it had.

  std::string next_state;
  std::size_t max_trays = 0;  // Zero for the default, as with the next two.
  std::size_t canaries = 0;
  std::size_t max_failed = 0;
  Names shares;
  std::string window;
  WallTime deadline{};
  std::chrono::seconds lease{};
  bool force = false;
  bool no_backfill = false;
  bool no_preflight = false;
  bool detach = false;
};

enum class Wish { run, pause, cancel };

struct RollOrder {
  std::uint32_t serial = 0;
  Wish wish = Wish::run;
  std::uint32_t retries = 0;
};

struct RollState {
  std::optional<RollOrder> heard;  // Nothing until its nodes are in Slurm's list.
  std::string outcome;             // Of its last driver. Empty if that has not ended.
  std::string why;                 // It has stopped.
  WallTime expected_end{};
  std::chrono::seconds outage_time{};        // As measured.
  std::map<std::string, std::size_t> trays;  // By state, as are the host lists.
  std::map<std::string, std::string> nodes;
  std::string cut_off;  // Those of the failed nodes on which a step may still run.
};

struct StoredTray {
  Names nodes;  // The host first.
  TrayMemory memory;
  WallTime turn{};
};

// It is fit for a file, a unit and a word of a command.
bool is_roll_name(std::string_view name);

// All of these throw if a file cannot be written, and InputError if one is damaged.
class RollStore {
 public:
  RollStore(const Settings& settings, const std::string& name);
  // Those that this user can read.
  static Names names(const Settings& settings);

  const std::string& name() const { return name_; }
  bool exists() const { return folder_.has("spec.json"); }
  // From here on this process drives it. False if another does.
  bool take();
  bool is_driven() const { return folder_.is_locked(); }

  RollSpec spec() const;
  RollOrder order() const;
  RollState state() const;
  std::vector<StoredTray> trays() const;
  void put(const RollSpec& spec) const;
  void put(const RollOrder& order) const;
  // Sums the trays up in `state`, and stores whichever of the two has changed.
  void put(const std::vector<StoredTray>& trays, RollState& state);

  bool is_detached() const { return folder_.has("detached"); }
  void set_detached(bool detached) const;
  std::string log_path() const { return folder_.path_of("log"); }
  Folder outputs() const { return Folder(folder_.path_of("output")); }

  // Frees its name, by giving it another.
  void set_aside() const;
  void remove() const { rolls_.remove(name_); }

  // As `sharedio roll show --json` prints it.
  nlohmann::json report(bool with_trays) const;

 private:
  std::string name_;
  Folder rolls_;
  Folder folder_;
  std::string last_trays_;
};

}  // namespace sharedio
