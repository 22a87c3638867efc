// What a roll does to each tray, as a steps file gives it.
#pragma once

#include <string>
#include <vector>

#include "common/core/settings.h"

namespace sharedio {

inline constexpr std::size_t max_steps_size = std::size_t{64} << 10;

struct RollStep {
  enum class Kind { task, reboot, power_off, power_on, run, check };
  enum class Side { host, clients, all };

  Kind kind = Kind::run;
  Side side = Side::all;
  std::string task;  // In lower case.
  Names command;
  std::chrono::seconds timeout{};
  std::chrono::seconds takes{};  // For the plan.
  int line = 0;
  std::string text;  // "Task=update On=host"

  // The others are over once the nodes have booted, or only look.
  bool may_reset() const { return kind != Kind::reboot && kind != Kind::check; }
  // Those that it is for, of a tray's nodes with the host first.
  Names nodes_in(const Names& tray) const;
};

struct Steps {
  std::optional<RollStep> skip_if;
  std::vector<RollStep> list;

  bool empty() const { return list.empty(); }
  // Whether the tray is off when so many are done.
  bool leave_off(std::size_t done) const;
  // "step 2 of 9"
  std::string place_of(std::size_t done) const;
  std::chrono::seconds takes() const;
};

// Throws InputError with the file, the line and the cause.
Steps parse_steps(std::string_view text, const std::string& file, const Settings& settings);

// With host lists in place of {host}, {clients} and {nodes}.
Names command_for(const RollStep& step, const Names& tray);

}  // namespace sharedio
