// All that there is to know of a tray at one moment. Two states are the same if their bytes are.
#pragma once

#include <algorithm>
#include <array>

#include "common/protocol/memory.h"
#include "common/roll/roll.h"
#include "tests/model/tray/pool.h"
#include "tests/sim/controller.h"

namespace sharedio::model {

inline constexpr int host = 0;
inline constexpr int client = 1;
inline constexpr std::array both{host, client};
inline const Tray tray{.host = "host", .clients = {"client"}};
inline const std::string& name_of(int node) { return node == host ? tray.host : tray.clients[0]; }

// Only an event moves the clock, so all that the programs do between two events takes no time.
using Seconds = std::uint16_t;
inline WallTime wall(Seconds time) { return sim::Clock::epoch + std::chrono::seconds(time); }
inline constexpr std::chrono::seconds resume_timeout = 600s;

enum class Kind : std::uint8_t { reboot, asap, to_down, guard, service, power, roll };
inline constexpr std::array kind_names{"reboot",  "reboot-asap", "reboot-down", "guard",
                                       "service", "power",       "roll"};

// A host that has `halted` runs nothing any more, and its adapter still works.
enum class Run : std::uint8_t { up, stopping, halted, off, booting };

// Whether a daemon that nobody calls will read Slurm again: never, once within 7 s, or on and on.
enum class Timer : std::uint8_t { none, once, polls };

struct Machine {
  Pooled<Memory> memory;
  Pooled<Changes> writes;  // What its daemon has decided on, and has yet to write.
  Seconds booted = 0;
  Seconds slurmd_start = 0;
  Run run = Run::up;
  bool has_daemon = true;
  bool resets = false;    // Its daemon is about to run RebootCommand.
  bool gate_due = false;  // Slurm has sent it a reboot.
  bool hears_launches = false;
  Timer timer = Timer::once;
  std::array<std::uint8_t, 2> padding{};

  bool is_dark() const { return run == Run::halted || run == Run::off; }
  void wake() { timer = std::max(timer, Timer::once); }
};

struct Command {
  Claim claim;
  SaveWatch watch;
  bool operator==(const Command&) const = default;
};

// The three after `acting` are those of a power cycle. `rolled` is a roll that says it is done.
enum class Turn : std::uint8_t {
  due,
  holding,
  acting,
  client_off,
  host_off,
  host_on,
  ending,
  rolled,
  done
};

struct Owner {
  Pooled<Command> command;
  Pooled<TrayMemory> roll;
  Pooled<Changes> writes;
  Seconds began = 0;
  Kind kind = Kind::reboot;
  Turn turn = Turn::due;
};

// What admins have asked of a node. The judge keeps it, by what Slurm shows and the hardware does.
struct Account {
  bool owed = false;     // A reboot.
  bool allowed = false;  // One would be no surprise.
  bool taken = false;    // Its gate has run.
  bool drained = false;  // An admin's drain must survive.
  bool ends_down = false;
  bool may_stay_drained = false;
  bool may_stay_down = false;
  bool is_cancelled = false;  // Too late to bind.
};

enum class JobRun : std::uint8_t { none, in_prolog, running, suspended };

struct State {
  std::array<Pooled<sim::NodeRecord>, 2> nodes;
  std::array<Account, 2> accounts;
  // Those of the last save before a crash that is to come.
  std::array<Pooled<sim::NodeRecord>, 2> saved_nodes;
  std::array<Account, 2> saved_accounts;
  std::array<Machine, 2> machines;
  std::array<Owner, 2> owners;
  Seconds time = 100;
  Seconds controller_started = 0;
  JobRun job = JobRun::none;
  std::uint8_t job_node = 0;
  bool has_slipped = false;  // The last job has landed under a claim, which no further one does.
  bool is_troubled = false;  // A fault has come, or a reboot has found its node off.
  bool is_unsaved = false;   // Such a crash is to come.
  bool is_cut_off = false;   // No call gets through to or from the host.
  std::uint8_t faults = 0;   // That may yet come.
  std::uint8_t stalls = 0;
  std::uint8_t long_waits = 0;
  std::uint8_t excuses = 0;  // A bit for each Race.
  std::uint8_t issued = 0;   // The host's reboots. Each moves its clock, to get a name of its own.
  bool has_bad_cable = false;  // On the client.
  bool hides_jobs = false;     // The daemons' readings of the jobs fail.
  std::array<std::uint8_t, 3> padding{};

  bool has_link(int node) const {
    return machines[host].run != Run::off && machines.at(node).run != Run::off &&
           !(node == client && has_bad_cable);
  }
  bool has_started_job() const { return job >= JobRun::running; }
  bool host_goes_down() const {
    return machines[host].run == Run::stopping || machines[host].run == Run::halted;
  }
  bool has_slurmd(int node) const {
    return machines.at(node).run == Run::up || machines.at(node).run == Run::stopping;
  }
  Now now_on(int node) const {
    return {1s * (time - machines.at(node).booted) + 1ms * (1 + issued), wall(time)};
  }
  // Many states differ only in what no program sees.
  State as_seen() const {
    return {.nodes = nodes,
            .machines = machines,
            .time = time,
            .controller_started = controller_started,
            .job = job == JobRun::in_prolog ? JobRun::running : job,
            .job_node = job_node,
            .is_cut_off = is_cut_off,
            .issued = issued,
            .has_bad_cable = has_bad_cable,
            .hides_jobs = hides_jobs};
  }
  std::string_view bytes() const { return {reinterpret_cast<const char*>(this), sizeof *this}; }
};
static_assert(std::has_unique_object_representations_v<State>);

template <>
bool is_same(const sim::NodeRecord& a, const sim::NodeRecord& b);
template <>
bool is_same(const TrayMemory& a, const TrayMemory& b);

// For a trace.
std::string describe_change(const State& before, const State& after);
void forget_all_states();

}  // namespace sharedio::model
