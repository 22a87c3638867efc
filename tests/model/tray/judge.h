// The four guarantees, by what Slurm shows, who writes that, and what the hardware does. Its
// excuses are the referee's three. Unlike the referee, it also counts a crash that loses only a
// Comment.
#pragma once

#include "tests/model/tray/state.h"
#include "tests/sim/races.h"

namespace sharedio::model {

using sim::Race;
using sim::race_names;
using sim::Violation;

inline constexpr const char* admins_drain = "dimm";
inline constexpr const char* admins_down = "bios";

// Each is called once the thing has happened. Those that find a fault throw it.
namespace judge {

void on_request(State& state, int return_to_service);
void on_write(State& state, const Change& change, const State& before);
void on_drain(State& state, int node, const Node& before);
void on_resume(State& state, int node, const Node& before);
void on_crash(State& state, const std::array<Pooled<sim::NodeRecord>, 2>& lost);
void on_lost_reboot(State& state, int node);
void on_timeout(State& state, int node);
void on_reset(State& state, int node);
void on_refusal(State& state, int node, const Node& before);
void on_halt(const State& state);
// Before the power goes.
void on_power_off(State& state, int node);

// What must hold at every moment.
void check(const State& state);
// For a state in which these daemons run, and have nothing to do.
void check_drains(const State& state, std::array<bool, 2> is_idle);
// What has yet to come to rest, or null.
const char* unrest(const State& state);

}  // namespace judge
}  // namespace sharedio::model
