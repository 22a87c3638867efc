// One tray, its daemons and its controller. The decisions are the shipped ones; what surrounds them
// follows sharediod, the gate, the SPANK plugin and `sharedio wait`.
#pragma once

#include <fmt/core.h>

#include <functional>

#include "common/protocol/agent.h"
#include "tests/sim/controller.h"
#include "tests/sim/referee.h"

namespace sharedio::sim {

inline constexpr std::array change_names{"drain",         "fail",         "down",         "undrain",
                                         "resume",        "set_reason",   "clear_reason", "reboot",
                                         "cancel_reboot", "end_power_up", "cancel_job",   "reserve",
                                         "unreserve",     "put_claims",   "drop_claims"};

struct Setup {
  Names nodes;  // The host first.
  std::size_t cluster_size = 0;
  int return_to_service = 0;
  bool keeps_reasons = false;
  Duration link_stable_time = 2s;
};

struct Machine {
  Rules rules;
  bool powered = true;
  bool stopping = false;
  bool slurmd = false;
  bool link = true;
  bool cable_fault = false;
  bool cut_off = false;  // From its partners, not from the controller.
  int boots = 1;
  Duration booted = -100s;
  WallTime slurmd_start{};
  bool must_register = false;
  int refusing_gates = 0;

  std::optional<Agent> agent;
  Memory cache;
  bool asleep = false;
  Process* daemon = nullptr;
  std::vector<Process*> gates;
  Process* init = nullptr;
  std::set<JobId> running;
};

class World {
 public:
  World(const Setup& setup, std::uint64_t seed, bool traced);

  // hardware.cpp
  void crash(int node);
  void shut_down(int node, bool planned);
  void set_cable(int node, bool good);

  // daemon.cpp
  void start_daemon(int node);
  void kill_daemon(int node);
  // Reports an event to the node's daemon, if that runs.
  template <typename Event>
  void tell(int node, const Event& event) {
    Machine& machine = machines[node];
    if (!machine.agent) return;
    event(*machine.agent, now_on(node));
    if (machine.asleep) clock.wake(machine.daemon);
  }

  // slurm.cpp
  // To be called after every change of the controller's state.
  void after_change(Actor actor);
  void stop_controller(bool cleanly);
  void start_controller();
  void submit_reboot_job(Names nodes);

  template <typename... Arguments>
  void note(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    if (!traced_) return;
    trace += fmt::format("{:8.3f}  {}\n", static_cast<double>(clock.now().count()) / 1000,
                         fmt::format(format, std::forward<Arguments>(arguments)...));
  }
  int size() const { return static_cast<int>(machines.size()); }
  int index_of(std::string_view name) const;
  const std::string& name(int node) const { return machines[node].rules.node; }
  Now now_on(int node) const { return {clock.now() - machines[node].booted, clock.wall()}; }

  Clock clock;
  Dice dice;
  Controller slurm;
  std::vector<Machine> machines;
  Referee referee;
  std::string trace;

  bool is_troubled = false;  // Some fault has been injected.
  int job_odds = 0;          // A free node gets a job at one chance in so many. Never if 0.
  int message_odds = 0;      // The same for a message to be lost, and to be late.
  std::function<void()> at_each_step = [] {};
  std::function<void(bool is_write)> at_each_request = [](bool) {};

 private:
  Task boot(int node);
  Task start_slurmd(int node);
  Task go_down(int node, bool planned);
  Task train_link(int node);
  void halt(int node);
  void power_off(int node, bool by_us);
  void set_link(int node, bool up);
  void report_ports(int node);

  Task run_daemon(int node);
  Task look(int node, const Look& look, Result& result, Versions& seen);
  // What one daemon sends another. A prolog's call has no caller.
  struct Message {
    Call kind = Call::status;
    std::optional<Peer> caller;
    Claims claims;
  };
  Task call(int from, int to, const Message& message, Result& result);
  Task deliver_late(int from, int to, Message message);
  Peer answer(int from, int to, const Message& message);
  Task check_launch(int node, JobId job, Verdict& verdict);
  Task read(const SlurmQuery& query, Result& result, Versions& seen);
  Task write(int writer, const Changes& changes, const Versions& seen, std::string& error);
  Task run_gate(int node);
  Task refuse_reboot();
  Clock::Pause travel();
  bool loses_message() { return message_odds != 0 && dice.one_in(message_odds); }

  Task run_controller();
  void tend_node(int node);
  void register_node(int node);
  void schedule_jobs();
  void allocate(JobRecord& job);
  void send_reboot(int node);
  Task run_job(JobId id, int run);
  Task run_rank(JobId id, int run, int node);
  bool is_current(JobId id, int run) const;
  void end_ranks(JobId id);
  void trace_nodes();

  bool traced_;
  Names shown_;
  JobId last_job_ = 0;
  Duration save_due_ = never;
};

}  // namespace sharedio::sim
