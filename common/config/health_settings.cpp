#include "common/config/health_settings.h"

namespace sharedio {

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

}  // namespace sharedio
