// The keys of sharedio.conf that hold for the whole cluster.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "common/config/health_settings.h"
#include "common/core/syntax.h"
#include "common/core/time.h"

namespace sharedio {

enum class Mode { enforce, observe };

struct Settings {
  Mode mode = Mode::enforce;
  Names reboot_command{"/usr/bin/systemctl", "reboot"};
  std::chrono::seconds link_stable_time = 10s;
  std::chrono::seconds launch_wait_time = 30s;
  std::uint16_t port = 6831;
  std::string key_file;  // Empty: munge.
  std::string munge_socket;

  bool backfill = false;
  std::chrono::seconds asap_check_time = 300s;
  Names check_command;

  std::string service_on_reason;  // An extended regular expression.
  std::chrono::seconds adapter_wait_time = 120s;
  std::chrono::seconds reset_wait_time = 15s;

  Names controller_reboot_command;
  Names power_on_command;
  Names power_off_command;
  Names suspend_command;
  Names resume_command;
  std::chrono::seconds command_timeout = 120s;
  std::chrono::seconds host_boot_time = 300s;

  HealthSettings health;
};

// False if the key is not a setting.
bool apply_setting(Settings& settings, const Pair& pair);

}  // namespace sharedio
