#include "tests/sim/schedule.h"

#include "common/core/drain.h"
#include "tests/sim/world.h"

namespace sharedio::sim {
namespace {

using Kind = Change::Kind;

constexpr Duration longest_storm = 40s;
constexpr Duration time_to_settle = 20min;

Setup pick_setup(std::uint64_t seed) {
  Dice dice(~seed);
  Setup setup{.nodes = {"host", "c1"}, .return_to_service = dice.below(3)};
  if (dice.one_in(4)) setup.nodes.emplace_back("c2");
  if (setup.nodes.size() == 3 && dice.one_in(2)) setup.nodes.emplace_back("c3");
  setup.keeps_reasons = dice.one_in(4);
  return setup;
}

class Schedule {
 public:
  explicit Schedule(World& world) : world_(world), dice_(world.dice), slurm_(world.slurm) {}

  void run() {
    Clock& clock = world_.clock;
    world_.note("ReturnToService={}{}", slurm_.settings.return_to_service,
                slurm_.keeps_reasons ? ", reasons outlive a resume" : "");
    world_.job_odds = 1 + dice_.below(6);
    clock.run_until(dice_.between(500ms, 3s));
    if (dice_.one_in(4)) world_.message_odds = 10 + dice_.below(40);
    world_.is_troubled = world_.message_odds != 0;
    if (dice_.one_in(6)) command(dice_.one_in(3) ? Kind::down : Kind::drain, any_node());
    if (dice_.one_in(6)) {
      submit_reboot_job();
    } else {
      reboot(host);
    }

    // Steps crowd where the protocol is at work, and so do the events.
    events_ = dice_.below(6);
    const int odds = 5 << dice_.below(5);
    world_.at_each_step = [this, odds] {
      if (events_ == 0 || !dice_.one_in(odds)) return;
      --events_;
      ++under_way_;
      world_.clock.start(event(), dice_.one_in(3) ? dice_.between(0s, 5s) : 0s);
    };
    while (clock.now() < longest_storm && !is_calm()) clock.run_until(clock.now() + 2s);

    events_ = world_.message_odds = world_.job_odds = 0;
    world_.note("no further faults or jobs");
    settle();
    // Nothing may stir afterwards, not even on a heartbeat.
    clock.run_until(clock.now() + 35s);
    settle();
  }

 private:
  bool is_calm() const { return under_way_ == 0 && world_.referee.unrest().empty(); }

  void settle() {
    Clock& clock = world_.clock;
    while (!is_calm()) {
      if (clock.now() > time_to_settle)
        throw Violation(under_way_ > 0 ? "guarantee 4: a service never ends"
                                       : world_.referee.unrest());
      // A crash of the controller can bring a service back, and the admin ends it again.
      if (under_way_ == 0 && had_service_ && is_in_repair()) service(false);
      clock.run_until(clock.now() + 2s);
    }
  }

  int any_node() { return dice_.below(world_.size()); }
  std::string new_reason() { return fmt::format("admin-{}.", ++reasons_); }
  Duration fault_length() { return dice_.one_in(8) ? 35s : dice_.between(100ms, 8s); }

  void reboot(int node) {
    const bool asap = dice_.one_in(2);
    const int form = dice_.below(6);
    const NextState next = form == 0   ? NextState::down
                           : form == 1 ? NextState::resume
                                       : NextState::none;
    const std::string reason = next == NextState::down || dice_.one_in(4) ? new_reason() : "";
    const Node before = slurm_.nodes[node];
    if (!slurm_.ask_reboot(slurm_.nodes[node], asap, next, reason)) return;
    world_.note("ADMIN: reboot {}{}", asap ? "ASAP " : "", before.name);
    world_.referee.on_request(node, before, reason);
    world_.after_change(Actor::admin);
  }

  void command(Kind kind, int node) {
    const bool has_reason = kind == Kind::drain || kind == Kind::down;
    const Change change{kind, world_.name(node), has_reason ? new_reason() : ""};
    const Node before = slurm_.nodes[node];
    if (!slurm_.apply(change)) return;
    world_.note("ADMIN: {} {}", change_names.at(static_cast<int>(kind)), change.node);
    world_.referee.on_command(node, before, change);
    world_.after_change(Actor::admin);
  }

  void submit_reboot_job() {
    Names nodes{world_.name(dice_.one_in(4) ? 1 : host)};
    if (nodes.front() != world_.name(1) && dice_.one_in(2)) nodes.push_back(world_.name(1));
    world_.note("USER: sbatch --reboot -w {}", join(nodes, ","));
    world_.submit_reboot_job(std::move(nodes));
  }

  // The writes of `sharedio service start --no-wait` and `service end`.
  void service(bool start) {
    world_.note("ADMIN: service {}", start ? "start" : "end");
    for (const auto& node : slurm_.nodes) {
      const auto own = record_of(node);
      if (start ? node.powering_up && node.allocated : !own || !outage_in(*own)) continue;
      const Record outage{
          .cause = Cause::service, .text = node.name + " out for repair", .cycled = true};
      slurm_.apply(
          put_record(node.name, start ? begin_outage(node, outage) : end_outage(node.name, *own)));
    }
    world_.referee.on_service(start);
    world_.after_change(Actor::admin);
    for (int node = 0; node < world_.size(); ++node) {
      world_.tell(node, [](Agent& agent, Now) { agent.on_hint(); });
    }
  }

  bool is_in_repair() const {
    for (int node = 0; node < world_.size(); ++node) {
      const auto own = record_of(slurm_.nodes[node]);
      const auto& agent = world_.machines[node].agent;
      if (!agent || (own && outage_in(*own))) return true;
      if (agent->memory().outage || outage_in(agent->memory().request.record)) return true;
    }
    return false;
  }

  Task admins_command() {
    const int node = any_node();
    switch (dice_.below(12)) {
      case 0:
      case 1:
        reboot(node);
        break;
      case 2:
        for (int each = 0; each < world_.size(); ++each) reboot(each);
        break;
      case 3:
      case 4:
      case 5:
        command(Kind::resume, node);
        break;
      case 6:
        command(Kind::drain, node);
        break;
      case 7:
        command(dice_.one_in(2) ? Kind::down : Kind::drain, node);
        break;
      case 8:
        command(Kind::cancel_reboot, node);
        break;
      case 9:
        world_.note("ADMIN: reconfigure");
        world_.referee.on_reconfigure();
        slurm_.reconfigure();
        world_.after_change(Actor::admin);
        break;
      case 10:
        submit_reboot_job();
        break;
      default:
        if (std::exchange(had_service_, true)) break;
        service(true);
        // An admin repeats `service end` for as long as `sharedio status` shows a service.
        for (int tries = 0; tries < 50 && (tries == 0 || !slurm_.up || is_in_repair()); ++tries) {
          co_await world_.clock.sleep(dice_.between(2s, 12s));
          if (slurm_.up) service(false);
        }
    }
  }

  Task fault() {
    const int node = any_node();
    Machine& machine = world_.machines[node];
    const Duration length = fault_length();
    const int kind = dice_.below(10);
    world_.is_troubled = true;
    if (kind < 3) {
      world_.note("FAULT: the daemon of {} dies", world_.name(node));
      world_.kill_daemon(node);
      co_await world_.clock.sleep(length);
      world_.start_daemon(node);
    } else if (kind < 6 && slurm_.up) {
      world_.note("FAULT: slurmctld {}", kind == 3 ? "stops" : "crashes");
      world_.stop_controller(kind == 3);
      co_await world_.clock.sleep(length);
      world_.start_controller();
    } else if (kind < 8) {
      world_.note("FAULT: {} is cut off from its partners", world_.name(node));
      machine.cut_off = true;
      co_await world_.clock.sleep(2 * length);
      machine.cut_off = false;
    } else if (kind == 8) {
      world_.note("FAULT: {} crashes, or is rebooted locally", world_.name(node));
      world_.referee.on_fault(node);
      dice_.one_in(3) ? world_.shut_down(node, false) : world_.crash(node);
    } else {
      world_.note("FAULT: the link of {} fails", world_.name(node));
      world_.set_cable(node, false);
      co_await world_.clock.sleep(length);
      world_.set_cable(node, true);
    }
  }

  Task event() {
    if (slurm_.up && dice_.one_in(2)) {
      co_await admins_command();
    } else {
      co_await fault();
    }
    --under_way_;
  }

  World& world_;
  Dice& dice_;
  Controller& slurm_;
  int events_ = 0;
  int under_way_ = 0;
  int reasons_ = 0;
  bool had_service_ = false;
};

}  // namespace

Report run_schedule(std::uint64_t seed, bool traced) {
  World world(pick_setup(seed), seed, traced);
  Report report;
  try {
    Schedule(world).run();
  } catch (const Violation& violation) {
    report.violation = violation.what();
  }
  report.trace = std::move(world.trace);
  report.tally = world.referee.tally;
  return report;
}

}  // namespace sharedio::sim
