#include "tests/model/tray/moves.h"

#include <algorithm>

#include "tests/model/tray/judge.h"

namespace sharedio::model {
namespace {

using Slurm = sim::Controller;

constexpr Seconds boot_time = 10;
constexpr int max_long_waits = 8;
constexpr int longest_turn = 100;

// The two kinds of program. `cut_off` says whether it has changed anything.
struct Daemon {
  static constexpr const char* works = "{0} takes a turn";
  static constexpr const char* stalls = "{0} STALLS in its turn";
  static constexpr const char* is_cut_off = "THE DAEMON of {0} dies";

  static Pooled<Changes>& writes_of(State& s, int node) { return s.machines.at(node).writes; }
  static void read(World& world, State& s, int node) {
    Machine& machine = s.machines.at(node);
    machine.has_daemon = true;
    if (!machine.resets && machine.timer != Timer::none) world.run_daemon(s, node);
  }
  static bool cut_off(State& s, int node) {
    Machine& machine = s.machines.at(node);
    machine.writes = {};
    machine.resets = machine.hears_launches = false;
    machine.timer = Timer::polls;
    return std::exchange(machine.has_daemon, false);
  }
};

struct Claimant {
  static constexpr const char* works = "claim {1} takes a turn";
  static constexpr const char* stalls = "claim {1} STALLS in its turn";
  static constexpr const char* is_cut_off = "A WRITE of claim {1} is lost";

  static Pooled<Changes>& writes_of(State& s, int place) { return s.owners.at(place).writes; }
  static void read(World& world, State& s, int place) { world.run_command(s, place); }
  static bool cut_off(State& s, int place) {
    return !std::exchange(writes_of(s, place), {})->empty();
  }
};

class Mover {
 public:
  Mover(const State& state, World& world) : from_(state), world_(world) {}

  std::vector<Transition> all() {
    for (const int each : both) {
      move_daemon(each);
      move_claim(each);
    }
    may("the daemons rest", 0, [this](const State& s) {
      judge::check_drains(s, is_idle_);
      return false;
    });
    for (const int each : both) {
      const std::size_t slow_moves = found_.size();
      move_machine(each);
      move_slurm(each);
      is_at_work_ = is_at_work_ || found_.size() > slow_moves;
    }
    for (const int each : both) move_power(each);
    move_job();
    end_faults();
    wait_for_save();
    if (std::ranges::none_of(found_, &Transition::is_fair)) wait_long();
    inject();
    return std::move(found_);
  }

 private:
  // `change` says whether it can happen.
  void add(const char* name, int who, bool is_fair, const auto& change) {
    Transition next{name, who, is_fair, from_};
    try {
      if (!change(next.state) || next.state.bytes() == from_.bytes()) return;
      judge::check(next.state);
    } catch (const Violation& violation) {
      next.fault = violation.what();
    }
    found_.push_back(std::move(next));
  }
  void may(const char* name, int who, const auto& change) { add(name, who, true, change); }
  void does(const char* name, int who, const auto& change) {
    may(name, who, [&](State& s) {
      change(s);
      return true;
    });
  }
  void fault(const char* name, int who, const auto& change) {
    if (from_.faults == 0) return;
    add(name, who, false, [&](State& s) {
      const bool happens = change(s);
      --s.faults;
      s.is_troubled = true;
      return happens;
    });
  }

  static void advance_clock(State& s, Seconds seconds) {
    s.time += seconds;
    for (auto& machine : s.machines) {
      if (machine.timer == Timer::once && machine.has_daemon) machine.timer = Timer::none;
    }
  }

  // Slurm saves within 5 s, and by then each program has had its turn.
  bool pass(State& s, Seconds seconds) const {
    advance_clock(s, seconds);
    return !s.is_unsaved && !is_at_work_;
  }

  static void reset(State& s, int node) {
    Machine& machine = s.machines.at(node);
    if (machine.run != Run::stopping) judge::on_reset(s, node);
    machine.run = Run::stopping;
  }

  // A program reads and writes until it has nothing left to do, before anything else happens. Or it
  // stalls before one of those steps, or is cut off there. True if the turn changes anything.
  template <typename Program>
  bool take_turn(int who) {
    const std::size_t known = found_.size();
    does(Program::works, who, [&](State& state) {
      for (int steps = 0; steps < longest_turn; ++steps) {
        State next = state;
        Pooled<Changes>& writes = Program::writes_of(next, who);
        writes->empty() ? Program::read(world_, next, who) : world_.write_next(next, writes);
        if (next.bytes() == state.bytes()) return;
        if (steps > 0 && from_.stalls > 0) {
          add(Program::stalls, who, false, [&](State& s) {
            s = state;
            return s.stalls-- > 0;
          });
        }
        fault(Program::is_cut_off, who, [&](State& s) {
          s = state;
          return Program::cut_off(s, who);
        });
        state = next;
      }
      throw Violation("guarantee 4: a program writes for ever");
    });
    return found_.size() > known && found_.back().is_fair;
  }

  void move_daemon(int node) {
    const Machine& machine = from_.machines.at(node);
    if (machine.is_dark()) return;
    fault(Daemon::is_cut_off, node, [&](State& s) { return Daemon::cut_off(s, node); });
    // One that is cut off gets no hint, and need not look.
    const bool is_awake = machine.run == Run::booting ||
                          (machine.has_daemon && (!from_.is_cut_off || !machine.writes->empty()));
    const bool works = take_turn<Daemon>(node);
    if ((works && is_awake) || machine.resets) is_at_work_ = true;
    is_idle_.at(node) = machine.has_daemon && !works && !machine.resets;
    if (node == host && machine.has_daemon && machine.writes->empty() && !machine.resets) {
      fault("THE JOBS cannot be read", node,
            [&](State& s) { return world_.reads_jobs(s) && !std::exchange(s.hides_jobs, true); });
    }
    if (!machine.resets) return;
    does("{0} runs RebootCommand", node, [&](State& s) {
      Memory memory = *machine.memory;
      memory.request.started = true;
      s.machines.at(node).memory = Pooled(memory);
      s.machines.at(node).resets = false;
      reset(s, node);
    });
  }

  bool is_kept_off(int node) const {
    return std::ranges::any_of(from_.owners, [&](const Owner& owner) {
      return owner.turn == Turn::host_off ||
             (node == client && (owner.turn == Turn::client_off || owner.turn == Turn::host_on));
    });
  }

  void move_power(int node) {
    const Machine& machine = from_.machines.at(node);
    if (node == host && machine.run == Run::stopping)
      does("{0} stops its services", node, [&](State& s) { world_.halt_host(s); });
    if (machine.run == (node == host ? Run::halted : Run::stopping))
      does("{0} goes off", node, [&](State& s) { world_.power_off(s, node); });
    const bool are_made = std::ranges::count(from_.owners, Turn::due, &Owner::turn) == 0;
    if (machine.run == Run::off && are_made && !is_kept_off(node)) {
      may("{0} boots", node, [&](State& s) {
        const bool can = pass(s, boot_time);
        if (can) world_.boot(s, node);
        return can;
      });
    }
  }

  void move_machine(int node) {
    const Machine& machine = from_.machines.at(node);
    if (machine.gate_due) move_gate(node);
    if (machine.run != Run::booting || !machine.has_daemon || !machine.writes->empty()) return;
    may("{0} starts slurmd", node, [&](State& s) {
      if (!world_.run_daemon(s, node)) return false;
      world_.tell(s, node, [](Agent& agent, Now now) { agent.on_slurmd_start(now); });
      s.machines.at(node).run = Run::up;
      s.machines.at(node).slurmd_start = s.time;
      return take_registration(s, node);
    });
  }

  // Where the shipped gate hands a reboot back, this one waits.
  void move_gate(int node) {
    const Machine& machine = from_.machines.at(node);
    if (node == host ? !machine.has_daemon
                     : !obstacle_to_reboot(machine.memory->claims, tray.host).empty())
      return;
    does("{0} runs the gate", node, [&](State& s) {
      s.machines.at(node).gate_due = false;
      s.accounts.at(node).taken = true;
      if (node == client) return reset(s, node);
      world_.tell(s, node, [](Agent& agent, Now now) { agent.on_gate(now); });
    });
  }

  bool take_registration(State& s, int node) {
    const Machine& machine = s.machines.at(node);
    return world_.in_slurm(s, [&](Slurm& slurm) {
      slurm.register_node(slurm.nodes.at(node), wall(machine.booted), wall(machine.slurmd_start));
      return true;
    });
  }

  void move_slurm(int node) {
    const Node& now = *from_.nodes.at(node);
    const bool is_unheard = now.boot_awaited()
                                ? now.boot_time != wall(from_.machines.at(node).booted)
                                : now.not_responding || now.boot_time == WallTime{};
    if (is_unheard && from_.has_slurmd(node))
      may("{0} registers", node, [&](State& s) { return take_registration(s, node); });
    if (!now.reboot_requested) return;
    may("Slurm issues the reboot of {0}", node, [&](State& s) {
      const auto issue = [&](Slurm& slurm) { return slurm.issue_reboot(slurm.nodes.at(node)); };
      if (!world_.in_slurm(s, issue)) return false;
      s.machines.at(node).gate_due = s.has_slurmd(node);
      s.issued += node == host ? 1 : 0;
      if (!s.has_slurmd(node)) judge::on_lost_reboot(s, node);
      return true;
    });
  }

  bool ask_reboot(State& s, Kind kind) {
    const bool ends_down = kind == Kind::to_down;
    int return_to_service = 0;
    const bool is_taken = world_.in_slurm(s, [&](Slurm& slurm) {
      return_to_service = slurm.settings.return_to_service;
      return slurm.ask_reboot(slurm.nodes[host], kind == Kind::asap,
                              ends_down ? NextState::down : NextState::none,
                              ends_down ? admins_down : "");
    });
    if (is_taken) judge::on_request(s, return_to_service);
    return true;
  }

  void make_claim(int place) {
    const Kind kind = from_.owners.at(place).kind;
    // The other order is the same, where both are of one kind.
    if (place == 1 && kind == from_.owners[0].kind && from_.owners[0].turn == Turn::due) return;
    may("claim {1} is made", place, [&](State& s) {
      Owner& owner = s.owners.at(place);
      if (kind <= Kind::to_down) {
        owner.turn = Turn::done;
        return ask_reboot(s, kind);
      }
      owner.turn = Turn::holding;
      if (kind == Kind::roll) owner.began = s.time;
      return true;
    });
  }

  void move_claim(int place) {
    const Owner& owner = from_.owners.at(place);
    const auto step = [&](const char* name, Turn next, const auto& change) {
      does(name, place, [&](State& s) {
        change(s);
        s.owners.at(place).turn = next;
      });
    };
    const auto end = [&] {
      step("claim {1} ends", Turn::ending, [&](State& s) { world_.end_claim(s, place); });
    };
    if (take_turn<Claimant>(place)) {
      is_at_work_ = true;
      return;
    }
    switch (owner.turn) {
      case Turn::due:
        return make_claim(place);
      case Turn::acting:
        if (owner.kind != Kind::power) return end();
        return step("claim {1} switches the client off", Turn::client_off,
                    [&](State& s) { world_.power_off(s, client); });
      case Turn::client_off:
        return step("claim {1} switches the host off", Turn::host_off,
                    [&](State& s) { world_.power_off(s, host); });
      case Turn::host_off:
        return step("claim {1} switches the host on", Turn::host_on, [](State&) {});
      case Turn::host_on:
        if (from_.machines[host].has_daemon) end();
        return;
      default:
        return;
    }
  }

  void move_prolog() {
    if (!world_.may_start_job(from_, from_.job_node)) {
      return add("the prolog refuses the job", 0, false, [&](State& s) {
        world_.refuse_job(s);
        return true;
      });
    }
    does("the job starts", 0, [this](State& s) {
      if (!s.has_link(s.job_node)) throw Violation("guarantee 1: a job starts without a link");
      world_.start_job(s);
    });
  }

  void move_job() {
    if (from_.job == JobRun::in_prolog) move_prolog();
    if (from_.job == JobRun::running) {
      fault("THE JOB is suspended", 0, [&](State& s) {
        s.job = JobRun::suspended;
        return world_.in_slurm(s, [](Slurm&) { return true; });
      });
    }
    if (from_.has_started_job()) {
      may("the job ends", 0, [&](State& s) {
        s.job = JobRun::none;
        return world_.in_slurm(s, [](Slurm&) { return true; });
      });
    }
    // Once nothing can take the tray out any more, a job is of no interest.
    const bool is_over =
        std::ranges::all_of(from_.owners,
                            [](const Owner& owner) { return owner.turn >= Turn::ending; }) &&
        std::ranges::none_of(
            from_.accounts,
            [](const Account& account) { return account.allowed || account.may_stay_down; }) &&
        !from_.host_goes_down();
    const bool is_claimed = std::ranges::any_of(from_.nodes[host]->claims, &Claim::live);
    if (is_over || (is_claimed && from_.has_slipped)) return;
    for (const int node : both) {
      if (from_.job != JobRun::none || !from_.has_slurmd(node)) continue;
      add("a job lands on {0}", node, false, [&](State& s) {
        return world_.in_slurm(s, [&](Slurm& slurm) {
          s.job = JobRun::in_prolog;
          s.job_node = node;
          s.has_slipped = is_claimed;
          return slurm.is_free(slurm.nodes.at(node));
        });
      });
    }
  }

  void wait_for_save() {
    const Uptime time = std::chrono::seconds(from_.time);
    const auto is_ahead = [](Uptime due, Uptime now) { return due > now && due != never; };
    const Request& request = from_.machines[host].memory->request;
    const bool waits = (request.phase == Phase::committing && request.seal_unheard &&
                        is_ahead(request.seal_watch.saved_at(), from_.now_on(host).uptime)) ||
                       std::ranges::any_of(from_.owners, [&](const Owner& owner) {
                         return is_ahead(owner.command->watch.saved_at(), time);
                       });
    if (waits) may("7 s pass", 0, [this](State& s) { return pass(s, state_save_delay / 1s); });
  }

  // Only once nothing else is left to happen.
  void wait_long() {
    const char* unrest = judge::unrest(from_);
    for (const int node : both) {
      State probe = from_;
      if (unrest == nullptr &&
          !(world_.run_daemon(probe, node) && world_.may_start_job(from_, node)))
        unrest = "guarantee 4: launches stay refused";
    }
    if (unrest == nullptr) return;
    does("ResumeTimeout passes", 0, [&](State& s) {
      if (++s.long_waits > max_long_waits) throw Violation(unrest);
      s.faults = s.stalls = 0;
      advance_clock(s, resume_timeout / 1s + 1);
      s.job = JobRun::none;  // Its prolog has refused it.
      world_.in_slurm(s, [](Slurm&) { return true; });
      for (const int node : both) {
        if (world_.in_slurm(s, [&](Slurm& slurm) { return slurm.time_out(slurm.nodes.at(node)); }))
          judge::on_timeout(s, node);
      }
    });
  }

  bool update(State& s, int node, Change::Kind kind, const char* reason) {
    return world_.in_slurm(s, [&](Slurm& slurm) {
      return slurm.apply({.kind = kind, .node = name_of(node), .reason = reason});
    });
  }

  bool set_cable(State& s, bool is_good) {
    if (std::exchange(s.has_bad_cable, !is_good) == !is_good) return false;
    world_.tell(s, client, [](Agent&, Now) {});  // It sees its port.
    return true;
  }

  void inject() {
    for (const int each : both) {
      const Node& before = *from_.nodes.at(each);
      fault("AN ADMIN resumes {0}", each, [&](State& s) {
        const bool is_taken = update(s, each, Change::Kind::resume, "");
        judge::on_resume(s, each, before);
        return is_taken;
      });
      fault("AN ADMIN drains {0}", each, [&](State& s) {
        const bool is_taken = update(s, each, Change::Kind::drain, admins_drain);
        judge::on_drain(s, each, before);
        return is_taken;
      });
    }
    fault("THE HOST is cut off", 0, [](State& s) { return !std::exchange(s.is_cut_off, true); });
    fault("THE CABLE of the client fails", 0, [&](State& s) { return set_cable(s, false); });
    fault("SLURM saves for the last time before a crash", 0, [](State& s) {
      s.saved_nodes = s.nodes;
      s.saved_accounts = s.accounts;
      return !std::exchange(s.is_unsaved, true);
    });
  }

  void end_faults() {
    may("the cable is mended", 0, [&](State& s) { return set_cable(s, true); });
    does("the jobs can be read", 0, [](State& s) { s.hides_jobs = false; });
    if (from_.is_cut_off) {
      does("the host is reached", 0, [](State& s) {
        s.is_cut_off = false;
        for (auto& machine : s.machines) machine.wake();  // As the hints that were missed would.
      });
    }
    if (!from_.is_unsaved) return;
    may("SLURMCTLD crashes, and starts again", 0, [&](State& s) {
      s.controller_started = s.time;
      const auto before = std::exchange(s.nodes, std::exchange(s.saved_nodes, {}));
      world_.in_slurm(s, [](Slurm& slurm) {
        slurm.save();
        slurm.restart();
        return true;
      });
      judge::on_crash(s, before);
      s.saved_accounts = {};
      s.is_unsaved = false;
      return true;
    });
  }

  const State& from_;
  World& world_;
  std::vector<Transition> found_;
  std::array<bool, 2> is_idle_{};  // Of the daemons.
  bool is_at_work_ = false;        // A program has something to do.
};

}  // namespace

std::vector<Transition> moves_from(const State& state, World& world) {
  return Mover(state, world).all();
}

}  // namespace sharedio::model
