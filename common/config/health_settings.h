// The keys of sharedio.conf that say when a link is unfit, and where its health is written.
#pragma once

#include <string>

#include "common/core/syntax.h"
#include "common/core/time.h"

namespace sharedio {

struct HealthSettings {
  std::chrono::seconds sample_time = 60s;
  std::chrono::seconds manager_check_time = 300s;  // Zero: never ask.
  int flap_limit = 4;                              // Zero: drops never drain.
  std::chrono::seconds flap_time = 600s;
  int error_limit = 120;  // In an hour. Zero: errors never drain.
  std::chrono::seconds quiet_time = 1800s;
  int drain_percent = 10;
  int hot_celsius = 80;
  int link_rate = 0;  // Gb/s. Zero: not known.
  std::string history_file;
  std::string metrics_file;
};

// False if the key is none of these.
bool apply_health_setting(HealthSettings& settings, const Pair& pair);

}  // namespace sharedio
