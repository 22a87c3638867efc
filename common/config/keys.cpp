#include "common/config/keys.h"

#include "common/core/hostlist.h"
#include "common/os/pattern.h"

namespace sharedio {
namespace {

bool apply_health_setting(HealthSettings& settings, const Pair& pair) {
  const auto up_to = [&](int most) { return static_cast<int>(pair.number(0, most)); };
  if (pair.is("HealthSampleTime")) {
    settings.sample_time = pair.seconds(1);
  } else if (pair.is("ManagerCheckTime")) {
    settings.manager_check_time = pair.seconds();
  } else if (pair.is("FlapLimit")) {
    settings.flap_limit = up_to(100);  // The history keeps at least this many drops.
  } else if (pair.is("FlapTime")) {
    settings.flap_time = pair.seconds(1);
  } else if (pair.is("ErrorLimit")) {
    settings.error_limit = up_to(1'000'000'000);
  } else if (pair.is("QuietTime")) {
    settings.quiet_time = pair.seconds(1);
  } else if (pair.is("HealthDrainPercent")) {
    settings.drain_percent = up_to(100);
  } else if (pair.is("HotTemperature")) {
    settings.hot_celsius = static_cast<int>(pair.number(1, 200));
  } else if (pair.is("LinkRate")) {
    settings.link_rate = up_to(100'000);
  } else if (pair.is("HistoryFile")) {
    settings.history_file = pair.absolute_path();
  } else if (pair.is("MetricsFile")) {
    settings.metrics_file = pair.absolute_path();
  } else {
    return false;
  }
  return true;
}

bool apply_controller_setting(ControllerSettings& settings, const Pair& pair) {
  if (pair.is("ControllerHost")) {
    const bool is_ipv6 =
        contains(pair.value, ":") &&
        lower(pair.value).find_first_not_of("0123456789abcdef:") == std::string::npos;
    if (!is_node_name(pair.value) && !is_ipv6) pair.reject("one host name or address");
    settings.host = pair.value;
  } else if (pair.is("ControllerPort")) {
    settings.port = static_cast<std::uint16_t>(pair.number(1, UINT16_MAX));
  } else if (pair.is("ControllerMetricsPort")) {
    settings.metrics_port = static_cast<std::uint16_t>(pair.number(0, UINT16_MAX));
  } else if (pair.is("StateDirectory")) {
    settings.state_directory = pair.absolute_path();
  } else if (pair.is("NotifyCommand")) {
    settings.notify_command = pair.command();
  } else if (pair.is("WatchTime")) {
    settings.watch_time = pair.seconds(1);
  } else if (pair.is("SweepTime")) {
    settings.sweep_time = pair.seconds();
  } else if (pair.is("KeepDays")) {
    settings.keep_time = std::chrono::days(pair.number(1, 36'500));
  } else {
    return false;
  }
  return true;
}

}  // namespace

bool apply_setting(Settings& settings, const Pair& pair) {
  if (pair.is("Mode")) {
    settings.mode = pair.choice<Mode>({{"enforce", Mode::enforce}, {"observe", Mode::observe}});
  } else if (pair.is("RebootCommand")) {
    settings.reboot_command = pair.command();
  } else if (pair.is("LinkStableTime")) {
    settings.link_stable_time = pair.seconds();
  } else if (pair.is("LaunchWaitTime")) {
    settings.launch_wait_time = pair.seconds();
  } else if (pair.is("Port")) {
    settings.port = static_cast<std::uint16_t>(pair.number(1, UINT16_MAX));
  } else if (pair.is("KeyFile")) {
    settings.key_file = pair.absolute_path();
  } else if (pair.is("MungeSocket")) {
    settings.munge_socket = pair.absolute_path();
  } else if (pair.is("Backfill")) {
    settings.backfill = pair.yes_or_no();
  } else if (pair.is("AsapCheckTime")) {
    settings.asap_check_time = pair.seconds();
  } else if (pair.is("CheckCommand")) {
    settings.check_command = pair.command();
  } else if (pair.is("ServiceOnReason")) {
    check_pattern(pair.value);
    settings.service_on_reason = pair.value;
  } else if (pair.is("AdapterWaitTime")) {
    settings.adapter_wait_time = pair.seconds();
  } else if (pair.is("ResetWaitTime")) {
    settings.reset_wait_time = pair.seconds();
  } else if (pair.is("ControllerRebootCommand")) {
    settings.controller_reboot_command = pair.command();
  } else if (pair.is("PowerOnCommand")) {
    settings.power_on_command = pair.command();
  } else if (pair.is("PowerOffCommand")) {
    settings.power_off_command = pair.command();
  } else if (pair.is("SuspendCommand")) {
    settings.suspend_command = pair.command();
  } else if (pair.is("ResumeCommand")) {
    settings.resume_command = pair.command();
  } else if (pair.is("CommandTimeout")) {
    settings.command_timeout = pair.seconds(1);
  } else if (pair.is("HostBootTime")) {
    settings.host_boot_time = pair.seconds();
  } else {
    return apply_health_setting(settings.health, pair) ||
           apply_controller_setting(settings.controller, pair);
  }
  return true;
}

}  // namespace sharedio
