// All that a shipped program can do to the world. The simulation links these in place of common/os,
// common/slurm and common/partner, so any other I/O is an error of the linker.
#include "common/cli/reboot/preflight.h"
#include "common/cli/registry.h"
#include "common/controller/known_rolls.h"
#include "common/controller/unsent.h"
#include "common/os/file.h"
#include "common/os/folder.h"
#include "common/os/interrupt.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "common/os/offspring.h"
#include "common/os/parallel.h"
#include "common/os/subprocess.h"
#include "common/partner/call.h"
#include "common/partner/signer.h"
#include "common/runner/peer_json.h"
#include "common/runner/task_messages.h"
#include "common/slurm/slurm.h"
#include "daemon/sharediod/status.h"
#include "plugin/power_saving/going_off.h"
#include "tests/sim/world.h"

namespace sharedio {
namespace {

using sim::Thread;

sim::Program& this_program() { return Thread::current().program; }
sim::World& this_world() { return this_program().world; }

Json status_on(const sim::World& world, int node) {
  const State state{.config = world.config.for_node(world.name(node)),
                    .agent = world.machines[node].agent.value()};
  return status_of(state, world.now_on(node));
}

Answer task_on(int node, const Json& request) {
  sim::TaskStanding standing;
  const auto claim = request.at("claim").get<std::string>();
  Thread::current().await(this_world().follow_task(node, claim, request.at("step"), standing));
  TaskReport report;
  if (standing.end) report.end = {*standing.end};
  return {.reply = report, .error = standing.error};
}

Answer ask_one(const std::string& name, const Json& request) {
  sim::World& world = this_world();
  const int node = world.index_of(name);
  const auto op = request.at("op").get<std::string>();
  Answer answer;
  sim::World::Message message{.kind = op == "prepare" ? Call::prepare
                                      : op == "hint"  ? Call::hint
                                                      : Call::status,
                              .claims = request.value("claims", Claims())};
  if (op == "status") message.on_arrival = [&] { answer.reply = status_on(world, node); };
  Result result;
  Thread::current().await(world.call(sim::on_controller, node, message, result));
  if (result.peers.empty()) return {.error = "no answer", .refused = !result.refused.empty()};
  if (op == "task") return task_on(node, request);
  if (op == "tasks") return {.reply = {{"tasks", {{"update", ""}}}}};
  if (op != "status") answer.reply = {{"peer", result.peers.at(name)}};
  return answer;
}

}  // namespace

// --- The configuration

Registration::Registration(const char* name, const char* summary, void (*define)(Command)) {
  registered_commands()[name] = {summary, define};
}

std::map<std::string, Registration::Entry>& registered_commands() {
  static std::map<std::string, Registration::Entry> registered;
  return registered;
}

std::string& config_path() {
  static std::string path = default_config_path;
  return path;
}

const Config& config() { return this_world().config; }

std::string read_file(const std::filesystem::path& path, std::size_t) {
  return this_world().files.contains(path) ? this_world().files.at(path) : this_world().config_text;
}

Names files_in(const std::filesystem::path&, std::string_view) { return {}; }

// --- The controller's disk, which never fails

void Folder::create() const {}
Names Folder::names() const { return {}; }
bool Folder::has(std::string_view name) const { return this_world().files.contains(path_of(name)); }
std::size_t Folder::size_of(std::string_view name) const { return read(name).size(); }
void Folder::remove(std::string_view name) const { this_world().files.erase(path_of(name)); }

void Folder::move_to(const std::string&) const {
  std::erase_if(this_world().files,
                [&](auto& file) { return file.first.starts_with(path_of("")); });
}

std::string Folder::read(std::string_view name, std::size_t offset, std::size_t limit) const {
  return has(name) ? this_world().files.at(path_of(name)).substr(offset, limit) : "";
}

void Folder::replace(std::string_view name, std::string_view text) const {
  this_world().files[path_of(name)] = text;
}

void Folder::append(std::string_view name, std::string_view text) const {
  this_world().files[path_of(name)] += text;
}

bool Folder::lock() {
  if (is_locked()) return false;
  this_world().locks[path_] = &this_program();
  return true;
}

bool Folder::is_locked() const {
  const auto& locks = this_world().locks;
  return locks.contains(path_) && !locks.at(path_)->status;
}

// --- The process

std::string short_hostname() { return "ctl"; }
std::string user_name() { return "root"; }
bool is_root() { return true; }
void allow_all_descriptors() {}
int process_id() { return this_program().id; }
std::string random_nonce() { return this_world().new_id(); }

Now now() { return {this_world().clock.now(), this_world().clock.wall()}; }

std::string local_time(WallTime time) {
  return fmt::format("T+{}", (time - sim::Clock::epoch) / 1s);
}

void say(const std::string& line) {
  this_program().said += line;
  this_world().tell_story("{}: {}", this_program().name(), line);
}
void log_line(std::string_view line) { say(std::string(line)); }
void log_to_file(const std::string&) {}

void sleep_for(Duration duration) { Thread::current().sleep(duration); }
void catch_interrupts() { this_program().catches_interrupts = true; }
bool interrupted() { return this_program().interrupted; }

void pause_for(Duration duration) {
  if (!interrupted()) Thread::current().sleep(duration, true);
}

std::future<void> in_background(Action action) {
  const auto promise = std::make_shared<std::promise<void>>();
  this_world().start_thread(this_program(), [promise, action = std::move(action)] {
    try {
      action();
      promise->set_value();
    } catch (const std::exception&) {
      promise->set_exception(std::current_exception());
    }
  });
  return promise->get_future();
}

void in_parallel(std::size_t count, const std::function<void(std::size_t)>& work) {
  if (count == 1) return work(0);
  Thread& caller = Thread::current();
  std::vector<std::exception_ptr> failures(count);
  std::size_t left = count;
  for (std::size_t i = 0; i < count; ++i) {
    this_world().start_thread(this_program(), [&, i] {
      try {
        work(i);
      } catch (const std::exception&) {
        failures[i] = std::current_exception();
      }
      if (--left == 0) caller.wake();
    });
  }
  while (left > 0) caller.sleep(1h);
  for (const auto& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

// --- The site's commands

Child::Child(const Names& argv, Streams streams, std::string_view, const std::string&,
             const std::string& mark)
    : pid_(this_world().start_site_command(argv)), streams_(streams) {
  if (!mark.empty()) mark_offspring(mark);  // There is one tray.
  this_program().children.push_back(pid_);
}

void mark_offspring(const std::string& mark) { this_program().offspring_mark = mark; }

std::optional<int> find_offspring(const std::string& mark) {
  for (const auto& program : this_world().programs) {
    if (program.offspring_mark == mark && program.running_child()) return program.running_child();
  }
  return std::nullopt;
}

std::string why_not_runnable(const std::string&) { return {}; }

// None of them hangs.
Outcome Child::finish(Duration) { return wait(); }

Outcome Child::wait() {
  const auto& status = this_world().site_commands.at(pid_);
  while (!status) sleep_for(50ms);
  return {.exit_code = *status};
}

// --- Slurm

SlurmView read_slurm(const SlurmQuery& query, Duration) {
  Result result;
  Thread::current().await(this_world().read(query, result, this_program().seen));
  if (!result.view) throw std::runtime_error(result.error);
  return std::move(*result.view);
}

void change_slurm(const Changes& changes) {
  if (changes.empty()) return;
  sim::Program& program = this_program();
  const sim::Writer writer{program.name(), program.seen, &program};
  std::string error;
  Thread::current().await(this_world().write(writer, changes, error));
  if (!error.empty()) throw std::runtime_error(error);
}

std::vector<NodeSet> slurm_node_sets() { return {}; }
std::vector<TopologyUnit> slurm_topology() { return {}; }

// --- The daemons

std::map<std::string, Answer> ask_each_daemon(const Settings&, const Names& nodes, const SlurmView&,
                                              const RequestFor& request_for, Duration deadline) {
  std::map<std::string, Answer> answers;
  bool waits = false;
  for (const auto& node : nodes) {
    const Answer& answer = answers[node] = ask_one(node, request_for(node));
    waits = waits || (!answer.error.empty() && !answer.refused);
  }
  if (waits) sleep_for(deadline);
  return answers;
}

std::map<std::string, Answer> ask_daemons(const Settings& settings, const Names& nodes,
                                          const SlurmView& view, const Json& request,
                                          Duration deadline) {
  return ask_each_daemon(
      settings, nodes, view, [&](const std::string&) { return request; }, deadline);
}

std::map<std::string, Answer> knock(std::uint16_t port, const Names& nodes, const SlurmView&,
                                    Duration deadline) {
  const sim::World& world = this_world();
  std::map<std::string, Answer> answers;
  bool waits = false;
  for (const auto& node : nodes) {
    const sim::Machine& machine = world.machines[world.index_of(node)];
    const bool listens =
        port == config().settings.port ? machine.agent.has_value() : machine.slurmd;
    answers[node] = {.error = listens ? "" : "no answer", .refused = !listens && machine.powered};
    waits = waits || !machine.powered;
  }
  if (waits) sleep_for(deadline);
  return answers;
}

// --- sharedioctld, which no simulated site has, and the doctor

Json known_rolls(const Settings&, std::string&) { return Json::array(); }
Json report_on_roll(const Settings&, const std::string&) {
  throw std::logic_error("not simulated");
}
void detach_roll(const Settings&, const std::string&) { throw std::logic_error("not simulated"); }
Preflight preflight(const Names&, const SlurmView&) { return {}; }
void deliver_entries(const Settings&, std::vector<Entry>) {}  // NOLINT(performance-*)

// --- Power saving's locks

GoingOff::GoingOff(const std::string&) {}

void GoingOff::mark(const Names& nodes) { this_program().marks.insert(nodes.begin(), nodes.end()); }

void GoingOff::unmark(const Names& nodes) {
  for (const auto& node : nodes) this_program().marks.erase(node);
}

bool GoingOff::any_marked(const Names& nodes) const {
  return std::ranges::any_of(this_world().programs, [&](const sim::Program& other) {
    return &other != &this_program() && !other.status &&
           std::ranges::any_of(nodes, [&](auto& node) { return other.marks.contains(node); });
  });
}

}  // namespace sharedio
