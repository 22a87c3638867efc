// The thread that keeps the links' history, and tells the agent when a link is unfit. It may block
// in a driver, on the fabric or on Slurm, and nothing waits for it. No fault of its own stops it.
#pragma once

#include <condition_variable>
#include <mutex>

#include "common/fabric/sampler.h"
#include "common/health/fitness.h"
#include "daemon/sharediod/state.h"

namespace sharedio {

// The latest history, with what the agent knows at this moment.
History current_health(const State& state);

class HealthMonitor {
 public:
  // Hands the agent the last run's verdict, so that a restart undrains nothing.
  HealthMonitor(SharedState& shared, const std::string& sysfs);

  // From any thread. These only queue the news.
  void on_ports(const State& state, const std::vector<Port>& ports, const Names& blinked);
  void on_reload();

  [[noreturn]] void run();

 private:
  struct Notice {
    std::vector<Port> ports;
    Names blinked;
    Moment moment;
  };
  struct Context;

  using Amendment = std::function<void(History&)>;

  void amend(Amendment amendment);
  std::vector<Notice> await_notices();
  void follow_file(const Context& context);
  void take_turn(const std::vector<Notice>& notices);
  void plan_survey(const Context& context, bool ports_changed);
  void survey(const Context& context);
  void admit(const Context& context);
  void publish(const NodeConfig& config);
  void attempt(const std::string& subject, const std::function<void()>& action);

  SharedState& shared_;
  std::string sysfs_;
  Sampler sampler_;
  History history_;
  std::string path_;
  std::pair<std::string, std::string> opened_for_;  // The node's name, and HistoryFile.
  Admission admission_;
  std::vector<Port> ports_;
  std::uint64_t published_ = 0;
  std::map<std::string, std::string> errors_;  // The last that was logged, by subject.
  Uptime sample_due_{};
  Uptime survey_due_ = never;
  Uptime surveyed_ = Uptime::min();
  Uptime alert_until_{};
  Uptime wake_{};

  std::mutex mutex_;
  std::condition_variable news_;
  std::vector<Notice> notices_;
  std::vector<Amendment> amendments_;
  bool reloaded_ = false;
};

}  // namespace sharedio
