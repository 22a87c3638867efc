// The values of sharedio.conf that hold for the whole cluster.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "common/core/text.h"
#include "common/core/time.h"

namespace sharedio {

enum class Mode { enforce, observe };

// When a link is unfit, and where its health is written.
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

// sharedioctld, and how the nodes reach it.
struct ControllerSettings {
  std::string host;  // Empty: nodes and commands report to nobody.
  std::uint16_t port = 6832;
  std::uint16_t metrics_port = 6833;  // Zero: none.
  std::string state_directory = "/var/lib/sharedio";
  Names notify_command;
  std::chrono::seconds watch_time = 240s;
  std::chrono::seconds sweep_time = 900s;  // Zero: none.
  std::chrono::days keep_time{180};
};

struct Settings {
  Mode mode = Mode::enforce;
  std::string node_name;  // Of this node in Slurm. Empty: found by its host name.
  Names reboot_command{"/usr/bin/systemctl", "reboot"};
  std::chrono::seconds link_stable_time = 10s;
  std::chrono::seconds launch_wait_time = 30s;
  std::uint16_t port = 6831;
  std::string key_file;  // Empty: munge.
  std::string munge_socket;

  bool backfill = false;
  std::chrono::seconds asap_check_time = 300s;
  Names check_command;
  std::map<std::string, Names> tasks;  // The command of each, by its name in lower case.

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
  ControllerSettings controller;
};

}  // namespace sharedio
