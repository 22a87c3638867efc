// The four guarantees, by what Slurm shows, who writes that, and what the hardware does. It excuses
// no more than the simulation's referee does.
#pragma once

#include <stdexcept>

#include "tests/model/tray/state.h"

namespace sharedio::model {

enum class Race { overwritten, late_cancel, lost_by_slurm };
inline constexpr std::array race_names{"overwritten", "late_cancel", "lost_by_slurm"};

struct Violation : std::runtime_error {
  using std::runtime_error::runtime_error;
};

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
// Before the power goes.
void on_power_off(State& state, int node);

// What must hold at every moment.
void check(const State& state);
// What has yet to come to rest, or null.
const char* unrest(const State& state);

}  // namespace judge
}  // namespace sharedio::model
