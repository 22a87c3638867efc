// Taking nodes out for an admin's command: its options, and what it says while its claim waits.
#pragma once

#include <optional>
#include <string>

#include "common/arguments/command.h"
#include "common/cli/logbook.h"
#include "common/runner/claim_runner.h"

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

// Drains the nodes, and leaves the claim waiting.
void begin_taking_out(ClaimRunner& runner, const OutageOptions& options);

enum class Taken {
  out,        // No job is left, and none can start.
  not_yet,    // After an interrupt, the timeout or a dry run.
  withdrawn,  // Somebody else has ended the repair.
};

// Drains them, and waits. A dry run only prints.
Taken take_out(ClaimRunner& runner, const OutageOptions& options, Logbook& book);

}  // namespace sharedio
