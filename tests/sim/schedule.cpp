#include "tests/sim/schedule.h"

#include <algorithm>
#include <csignal>

#include "tests/sim/shift.h"

namespace sharedio::sim {
namespace {

using Kind = Change::Kind;

constexpr Duration longest_storm = 40s;

// Two ranges of seeds find faults sooner than the plain ones. In the first, what is rare is common.
// In the second, one of our commands runs on a slow machine, and nothing else goes wrong.
enum class Range { plain, crowded, loaded };

Range range_of(std::uint64_t seed) {
  return seed >= 900'000'000 ? Range::loaded : seed >= 500'000'000 ? Range::crowded : Range::plain;
}

Setup pick_setup(std::uint64_t seed) {
  Dice dice(~seed);
  const Range range = range_of(seed);
  const int rare = range == Range::crowded ? 3 : 10;
  Setup setup{.nodes = {"host", "c1"}, .return_to_service = dice.below(3)};
  if (dice.one_in(4)) setup.nodes.emplace_back("c2");
  if (setup.nodes.size() == 3 && dice.one_in(2)) setup.nodes.emplace_back("c3");
  setup.is_24_11 = dice.one_in(4);
  if (dice.one_in(range == Range::crowded ? 4 : 8))
    setup.policy = dice.one_in(2) ? ClientPolicy::reboot : ClientPolicy::power_off;
  setup.backfill = dice.one_in(rare);
  setup.reboot_from_controller = dice.one_in(rare);
  setup.power_saving = dice.one_in(rare);
  if (dice.one_in(2)) setup.roll_next = dice.one_in(3) ? "resume" : "down";
  setup.is_slow = dice.one_in(range == Range::crowded ? 2 : 5) || range == Range::loaded;
  setup.has_check = !dice.one_in(5);
  // At many a site, a boot takes longer than that.
  if (dice.one_in(3)) setup.slurmd_timeout = 6s;
  setup.has_slurmdbd = dice.one_in(2);
  setup.idle_on_node_suspend = setup.power_saving && dice.one_in(4);
  return setup;
}

class Schedule : Shift {
 public:
  Schedule(World& world, const Setup& setup)
      : Shift(world), world_(world), dice_(world.dice), slurm_(world.slurm), setup_(setup) {}

  void run(Range range) {
    const bool is_crowded = range == Range::crowded;
    Clock& clock = world_.clock;
    const SlurmSettings& settings = slurm_.settings;
    world_.note("{} ReturnToService={} SlurmdTimeout={}{}{}{}{}{}{}{}",
                split(world_.config_text, '\n').front(), settings.return_to_service,
                setup_.slurmd_timeout.count(), slurm_.is_24_11 ? ", 24.11" : "",
                slurm_.has_slurmdbd ? ", slurmdbd" : "",
                slurm_.idle_on_node_suspend ? ", idle_on_node_suspend" : "",
                world_.config.settings.backfill ? ", backfill" : "",
                settings.reboot_from_controller ? ", reboot_from_controller" : "",
                settings.power_saving ? ", power saving" : "", world_.is_slow ? ", slow" : "");
    world_.job_odds = (1 + dice_.below(6)) * (settings.power_saving ? 4 : 1);
    if (world_.config.trays.front().policy == ClientPolicy::reboot) world_.adapter_losses = 1;
    clock.run_until(dice_.between(500ms, 3s));
    if (range == Range::loaded) {
      start(use_sharedio(), 0s);
      clock.run_until(longest_storm);
      return come_to_rest();
    }
    if (dice_.one_in(is_crowded ? 2 : 4)) world_.message_odds = 10 + dice_.below(40);
    world_.is_troubled = world_.message_odds != 0;
    if (dice_.one_in(6)) command(dice_.one_in(3) ? Kind::down : Kind::drain, any_node());
    uses_commands_ = dice_.one_in(3);
    if (uses_commands_ && !dice_.one_in(4)) {
      start(use_sharedio(), 0s);
    } else if (dice_.one_in(6)) {
      submit_reboot_job();
    } else {
      reboot(host);
    }

    // Steps crowd where the protocol is at work, and so do the events.
    events_ = is_crowded ? 5 : dice_.below(6);
    const int odds = 5 << dice_.below(is_crowded ? 4 : 5);
    world_.at_each_step = [this, odds] {
      if (events_ == 0 || !dice_.one_in(odds)) return;
      --events_;
      start(event(), dice_.one_in(3) ? dice_.between(0s, 5s) : 0s);
    };
    while (clock.now() < longest_storm && (world_.suspends || !is_calm()))
      clock.run_until(clock.now() + 2s);

    events_ = 0;
    come_to_rest();
  }

 private:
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
    world_.ask_reboot(node, asap, next, reason);
  }

  void command(Kind kind, int node) {
    const bool has_reason = kind == Kind::drain || kind == Kind::down;
    world_.update({kind, world_.name(node), has_reason ? new_reason() : ""});
  }

  void submit_reboot_job() {
    Names nodes{world_.name(dice_.one_in(4) ? 1 : host)};
    if (nodes.front() != world_.name(1) && dice_.one_in(2)) nodes.push_back(world_.name(1));
    world_.submit(std::move(nodes), true);
  }

  Task use_sharedio() {
    const std::string node = world_.name(dice_.one_in(4) ? any_node() : host);
    const int kind = dice_.below(6);
    // One admin at a time repairs the tray, switches it, or rolls it.
    const bool is_first = std::exchange(used_.at(kind), true) == false;
    std::string first;
    std::string second;
    if (kind == 0 && is_first) {
      first = "service start --reason fan " + node + (dice_.one_in(3) ? " --no-wait" : "");
      second = "service end " + node;
    } else if (kind == 1 && is_first) {
      const bool cycles = dice_.one_in(2);
      first = (cycles ? "power cycle " : "power off ") + node;
      if (!cycles) second = "power on " + node;
    } else if (kind == 2 && is_first) {
      world_.check_fails = dice_.one_in(5);
      constexpr std::array steps{"/lenovo", "/update", "/flash"};
      world_.task_reboots = dice_.one_in(3);
      first = "reboot --lease 20";
      if (setup_.has_check && !dice_.one_in(4))
        first += fmt::format(" --name fw --steps {}", steps.at(dice_.below(3)));
      if (!setup_.roll_next.empty()) first += " --reason rolled. --nextstate " + setup_.roll_next;
      first += " ALL";
    } else if (kind < 5) {
      first = "guard " + node + " -- flash";
    } else {
      first = "cancel " + node;
    }
    co_await sharedio(first);
    if (second.empty()) co_return;
    const bool pulls = kind == 0 && world_.referee.is_safe_to_pull() && dice_.one_in(2);
    if (pulls) world_.pull_tray();
    co_await world_.clock.sleep(dice_.between(1s, 12s));
    const bool stays_off = pulls && dice_.one_in(3);
    if (pulls) world_.put_tray_back(!stays_off);
    if (stays_off) co_await sharedio("power on ALL");
    co_await sharedio(second);
  }

  void end_a_command() {
    for (auto& program : world_.programs) {
      if (program.status || !program.is_admins() || dice_.one_in(4)) continue;
      const bool kills = dice_.one_in(2);
      world_.note("FAULT: {} gets {}", program.name(), kills ? "kill -9" : "Ctrl-C");
      return world_.signal(program, kills ? SIGKILL : SIGINT);
    }
  }

  void admins_command() {
    const int node = any_node();
    switch (dice_.below(11)) {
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
        world_.reconfigure();
        break;
      default:
        const auto job = std::ranges::find_if(
            slurm_.jobs, [](auto& entry) { return entry.second.wants_reboot; });
        if (job == slurm_.jobs.end() || dice_.one_in(2) || !world_.cancel_job(job->first))
          submit_reboot_job();
    }
  }

  Task fault() {
    const int node = any_node();
    Machine& machine = world_.machines[node];
    const Duration length = fault_length();
    const int kind = dice_.below(uses_commands_ ? 14 : 11);
    world_.is_troubled = true;
    if (kind < 3) {
      co_await kill_daemon(node, length);
    } else if (kind < 6 && slurm_.up) {
      co_await stop_controller(kind == 3, length);
    } else if (kind < 8) {
      co_await cut_off(node, 2 * length);
    } else if (kind == 8) {
      constexpr std::array ways{"is rebooted locally", "crashes", "loses power",
                                "loses its slurmd"};
      const int way = dice_.below(ways.size());
      world_.note("FAULT: {} {}", world_.name(node), ways.at(way));
      world_.referee.on_fault(node);
      if (way == 0) world_.shut_down(node, false);
      if (way == 1) world_.crash(node);
      if (way == 2) co_await world_.lose_power(node, length);
      if (way == 3) co_await world_.stop_slurmd(node, length);
    } else if (kind == 9) {
      world_.note("FAULT: the link of {} fails", world_.name(node));
      world_.set_cable(node, false);
      co_await world_.clock.sleep(length);
      world_.set_cable(node, true);
    } else if (kind == 10) {
      world_.note("FAULT: {} lacks memory", world_.name(node));
      world_.set_memory(node, false);
      co_await world_.clock.sleep(3 * length);
      world_.note("{} has its memory again", world_.name(node));
      world_.set_memory(node, true);
    } else if (kind == 11) {
      world_.note("FAULT: the BMC of {} fails", world_.name(node));
      machine.bmc_fault = true;
      co_await world_.clock.sleep(length);
      machine.bmc_fault = false;
      call_for_remedy();
    } else {
      end_a_command();
    }
  }

  Task event() {
    if (uses_commands_ && dice_.one_in(4)) {
      co_await use_sharedio();
    } else if (slurm_.up && dice_.one_in(2)) {
      admins_command();
    } else {
      co_await fault();
    }
  }

  World& world_;
  Dice& dice_;
  Controller& slurm_;
  const Setup& setup_;
  int events_ = 0;
  int reasons_ = 0;
  bool uses_commands_ = false;
  std::array<bool, 6> used_{};
};

}  // namespace

Report run_schedule(std::uint64_t seed, bool traced) {
  const Setup setup = pick_setup(seed);
  World world(setup, Dice(seed), traced ? Tracing::full : Tracing::none);
  Report report;
  try {
    Schedule(world, setup).run(range_of(seed));
  } catch (const std::exception& error) {
    report.violation = error.what();
  }
  report.trace = std::move(world.trace);
  report.tally = world.referee.tally;
  return report;
}

}  // namespace sharedio::sim
