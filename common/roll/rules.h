// What a roll is to do, and within which limits.
#pragma once

#include "common/core/slurm_facts.h"
#include "common/roll/limits.h"
#include "common/roll/steps.h"

namespace sharedio {

struct RollRules {
  std::string id;    // Of this command's claims.
  std::string key;   // Tells this roll's list and claims from those of another.
  std::string name;  // Only a roll that is stored has one.
  std::string reason;
  Steps steps;
  NextState next = NextState::none;
  bool force = false;
  bool backfill = true;
  bool has_check = false;

  std::size_t max_trays = 1;
  std::size_t canaries = 0;
  std::size_t max_failed = SIZE_MAX;
  Names shares;  // Each --max-per, as it was typed.
  std::vector<TrayGroup> groups;
  Window window;
  WallTime deadline = unknown_time;

  std::chrono::seconds lease = 120s;
  std::chrono::seconds resume_timeout = 60s;
  std::chrono::seconds outage_time = 300s;  // How long a tray is expected to be out.
  std::chrono::seconds link_wait_time = 120s;
  std::chrono::seconds reset_wait_time = 15s;

  // 0.1.0 had neither keys nor names.
  bool has_key(std::string_view other) const {
    return other == key || (other.empty() && name.empty());
  }
  bool owns(const Claim& claim) const {
    return claim.kind == ClaimKind::roll && has_key(claim.roll);
  }
};

}  // namespace sharedio
