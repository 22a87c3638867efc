// One tray, its daemons and its controller. The decisions, and the programs on the controller, are
// the shipped ones. What surrounds them on a node follows sharediod, the gate, the SPANK plugin and
// `sharedio wait`.
#pragma once

#include <fmt/core.h>

#include <forward_list>
#include <functional>

#include "common/core/site_config.h"
#include "common/protocol/agent.h"
#include "tests/sim/controller.h"
#include "tests/sim/program.h"
#include "tests/sim/referee.h"

namespace sharedio::sim {

inline constexpr std::array change_names{
    "drain",        "fail",       "down",          "undrain",      "resume",     "set_reason",
    "clear_reason", "reboot",     "cancel_reboot", "end_power_up", "cancel_job", "reserve",
    "unreserve",    "put_claims", "drop_claims",   "drop_hold",    "put_ports",  "power_up"};

struct Setup {
  Names nodes;  // The host first.
  std::size_t cluster_size = 0;
  int return_to_service = 0;
  bool is_24_11 = false;
  bool has_slurmdbd = false;
  bool idle_on_node_suspend = false;
  std::chrono::seconds slurmd_timeout = 1h;
  std::chrono::seconds link_stable_time = 2s;
  ClientPolicy policy = ClientPolicy::drain;
  bool backfill = false;
  bool reboot_from_controller = false;
  bool power_saving = false;
  bool is_slow = false;   // A loaded machine: no message is lost, but some take long.
  bool has_check = true;  // Without a CheckCommand, no roll has steps.
  std::string roll_next;  // The --nextstate of a roll, if it is to have one.
};

enum class Tracing {
  none,
  story,  // What an admin could watch, without times.
  full,
};

struct Writer {
  std::string name;
  Versions& seen;
  const Program* program = nullptr;
};

struct TaskStanding {
  std::string error;  // The daemon's.
  std::optional<std::string> end;
};

struct Machine {
  Rules rules;
  bool powered = true;
  bool stopping = false;
  bool stays_off = false;  // Until its BMC is called.
  bool slurmd = false;
  bool link = true;
  bool cable_fault = false;
  bool had_link_fault = false;  // One of its own, and not its host's reset.
  bool bmc_fault = false;
  bool lacks_memory = false;   // So Slurm finds it INVAL.
  bool lacks_adapter = false;  // Until its next boot.
  bool cut_off = false;        // From its partners, not from the controller.
  int boots = 1;
  Duration booted = -100s;
  WallTime slurmd_start{};
  bool must_register = false;

  std::optional<Agent> agent;
  Memory cache;
  std::optional<Record> journal;
  bool asleep = false;
  Process* daemon = nullptr;
  std::vector<Process*> gates;
  Process* init = nullptr;
  std::set<JobId> running;
  std::map<std::string, int> tasks;  // Of this boot, each with its index in `site_commands`.
};

class World {
 public:
  World(const Setup& setup, Dice dice, Tracing tracing);

  // admin.cpp. False if Slurm refuses or ignores it.
  bool ask_reboot(int node, bool asap, NextState next, const std::string& reason);
  bool update(const Change& change);
  void reconfigure();
  // False unless the job has yet to run.
  bool cancel_job(JobId id);
  // Without a length, the dice give one.
  void submit(Names nodes, bool wants_reboot, Duration length = {});

  // program.cpp
  Program& sharedio(const std::string& line);
  void start_thread(Program& program, std::function<void()> body);
  void signal(Program& program, int signal);
  Task await_exit(const Program& program);

  // site.cpp. Returns its index in `site_commands`.
  int start_site_command(const Names& words);
  // What sharediod does with a roll's `task`. Returns the task's index there, or its end.
  Task follow_task(int node, const std::string& claim, std::uint32_t step, TaskStanding& standing);

  // hardware.cpp
  void crash(int node);
  void shut_down(int node, bool planned);
  void pull_tray();
  void put_tray_back(bool boots);
  // Unless a BMC is called meanwhile, it gets its power back by hand.
  Task lose_power(int node, Duration length);
  Task stop_slurmd(int node, Duration length);
  void set_cable(int node, bool good);
  void set_memory(int node, bool good);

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

  // What a daemon is sent. A prolog's call has no caller, nor has a program's.
  struct Message {
    Call kind = Call::status;
    std::optional<Peer> caller;
    Claims claims;
    std::function<void()> on_arrival;  // Unless it is late.
  };
  Task call(int from, int to, const Message& message, Result& result);
  Task read(const SlurmQuery& query, Result& result, Versions& seen);
  Task write(const Writer& writer, const Changes& changes, std::string& error);

  // slurm.cpp
  // To be called after every change of the controller's state.
  void after_change(Actor actor);
  void stop_controller(bool cleanly);
  void start_controller();

  template <typename... Arguments>
  void note(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    if (tracing_ != Tracing::full) return;
    trace += fmt::format("{:8.3f}  {}\n", static_cast<double>(clock.now().count()) / 1000,
                         fmt::format(format, std::forward<Arguments>(arguments)...));
  }
  template <typename... Arguments>
  void tell_story(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    if (tracing_ != Tracing::story) return note(format, std::forward<Arguments>(arguments)...);
    trace += fmt::format(format, std::forward<Arguments>(arguments)...) + "\n";
  }
  std::string new_id() { return fmt::format("c{}", ++last_id_); }
  int size() const { return static_cast<int>(machines.size()); }
  int index_of(std::string_view name) const;
  const std::string& name(int node) const { return machines[node].rules.node; }
  Now now_on(int node) const { return {clock.now() - machines[node].booted, clock.wall()}; }

  std::string config_text;
  Config config;
  Clock clock;
  Dice dice;
  Controller slurm;
  std::vector<Machine> machines;
  Referee referee;
  std::string trace;
  std::deque<Program> programs;
  std::deque<std::optional<int>> site_commands;  // The exit status of each.

  std::map<std::string, std::string> files;  // The controller's, by path.
  std::map<std::string, const Program*> locks;

  bool is_slow;
  bool is_troubled = false;  // Some fault has been injected.
  bool is_pulled = false;    // Out of its chassis, so no BMC answers.
  bool check_fails = false;
  bool overwrites_ports = false;     // The next note of ports is lost to another writer.
  bool task_reboots = false;         // A roll's task ends with `scontrol reboot nextstate=resume`.
  bool suspends = false;             // Power saving does. Otherwise it wakes every node.
  int adapter_losses = 0;            // So many clients are to miss the adapter after a reset.
  int job_odds = 0;                  // A free node gets a job at one chance in so many. Never if 0.
  int message_odds = 0;              // The same for a message to be lost, and to be late.
  std::optional<Change> late_write;  // It lands just after our next drain of its node.
  enum class Loss { none, request, answer };
  Loss next_loss = Loss::none;                   // Of the next write to Slurm.
  std::function<void()> at_each_change = [] {};  // In Slurm, or of a node's power.
  std::function<void()> at_each_step = [] {};
  std::function<void(bool is_write)> at_each_request = [](bool) {};

 private:
  Program& start_program(Names words, int node, const std::function<int()>& main);
  Task exit_program(Program& program, int status);

  Task run_site_command(Names words, std::optional<int>& status);
  // One that runs on the host ends with its power.
  Task flash(bool on_host = false);
  Task run_task(int node, bool& ok);
  Task call_bmc(const std::string& command, int node, bool& ok);

  void save_power();
  void run_power_program(const Names& nodes, bool wakes);

  void switch_off(int node);
  void switch_on(int node);
  Task boot(int node);
  Task start_slurmd(int node);
  void launch_slurmd(int node);
  Task go_down(int node, bool planned);
  Task train_link(int node);
  void halt(int node);
  void power_off(int node, bool by_us);
  void set_link(int node, bool up);
  void report_ports(int node);

  Task run_daemon(int node);
  Task look(int node, const Look& look, Result& result, Versions& seen);
  Task deliver_late(int from, int to, Message message);
  Peer answer(int from, int to, const Message& message);
  Task check_launch(int node, JobId job, Verdict& verdict);
  bool apply(const Writer& writer, const Change& change, const Node& fresh);
  Task run_gate(int node);

  Clock::Pause travel();
  bool loses_message() { return message_odds != 0 && dice.one_in(message_odds); }

  Task run_controller();
  bool tend_node(int node);
  void register_node(int node);
  JobRecord& new_job();
  void schedule_jobs();
  void allocate(JobRecord& job);
  void send_reboots(const Names& nodes);
  Task run_job(JobId id, int run);
  Task run_rank(JobId id, int run, int node);
  bool is_current(JobId id, int run) const;
  void end_ranks(JobId id);
  void trace_nodes();

  Tracing tracing_;
  std::chrono::seconds slurmd_timeout_;
  Names shown_;
  JobId last_job_ = 0;
  int last_id_ = 0;
  std::array<WallTime, max_nodes> last_ping_{};
  Duration save_due_ = never;
  // The newest first, since it may use the stack of the one that started it.
  std::forward_list<Thread> threads_;
};

}  // namespace sharedio::sim
