// What can be done to a state. moves.cpp says when.
#pragma once

#include <functional>

#include "common/protocol/agent.h"
#include "tests/model/tray/state.h"

namespace sharedio::model {

struct Site {
  int return_to_service = 0;
  bool is_24_11 = false;
  bool hears_launches = true;  // Or its daemons have been restarted since the boot.
};

struct Bounds {
  std::uint8_t faults = 0;
  std::uint8_t stalls = 0;
};

class World {
 public:
  explicit World(const Site& site);
  State first_state(std::array<Kind, 2> kinds, const Bounds& bounds);

  // world.cpp: Slurm and the hardware.

  // Whether `action` has changed anything, by its own word. If not, the state is untouched.
  bool in_slurm(State& state, const std::function<bool(sim::Controller&)>& action);
  SlurmView read(const State& state, const SlurmQuery& query);
  // The first of them, unless the node has changed since it was read, which drops them all.
  void write_next(State& state, Pooled<Changes>& writes);
  void halt_host(State& state);
  void power_off(State& state, int node);
  void boot(State& state, int node);

  // daemons.cpp. A daemon is its stored memory, whether it has heard every launch, and its timer.

  void tell(State& state, int node, const std::function<void(Agent&, Now)>& event);
  std::optional<Peer> ask(const State& state, int node);
  // `from` is a node, or neither for a command.
  void call(State& state, std::optional<int> from, int to, const Look& look,
            const std::optional<Peer>& caller, Result& result);
  // It reads and decides until it has something to do. True if it has not, and slurmd may start.
  bool run_daemon(State& state, int node);
  bool reads_jobs(const State& state) { return round_of(state, host).wants_jobs; }
  void start_job(State& state);
  void refuse_job(State& state);
  bool may_start_job(const State& state, int node);

  // commands.cpp

  // One reading, and what follows from it.
  void run_command(State& state, int place);
  void end_claim(State& state, int place);

 private:
  void load(const State& state);
  Agent agent_of(const State& state, int node) const;
  void take_step(State& state, int place);
  void hold_tray(State& state, Owner& owner);
  void roll_tray(State& state, Owner& owner, int place);
  Result deliver(State& state, const Claim& claim);

  struct Round {
    std::array<Machine, 2> machines;
    bool may_open = false;
    bool may_launch = false;
    bool wants_jobs = false;
  };
  Result answer(State& state, int node, const Look& look, const Peer& caller);
  Timer timer_of(Agent agent, State state, int node);
  Round run_round(State state, int node);
  const Round& round_of(const State& state, int node);

  // Both by what the program sees.
  std::array<std::unordered_map<std::string, Round>, 2> rounds_;
  std::unordered_map<std::string, std::pair<std::array<Machine, 2>, Owner>> steps_;
  Site site_;
  sim::Clock clock_;
  sim::Controller slurm_;
  std::array<Rules, 2> rules_;
};

}  // namespace sharedio::model
