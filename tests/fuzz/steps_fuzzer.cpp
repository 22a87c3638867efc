// Any text is either refused with the file's name, or gives steps that leave the tray on.
#include "common/core/error.h"
#include "common/roll/limits.h"
#include "common/roll/steps.h"
#include "tests/fuzz/fuzz.h"

void sharedio::fuzz(std::string_view input) {
  try {
    require(!parse_window(input).empty());
  } catch (const InputError&) {
    // It may be a steps file.
  }
  Settings settings;
  settings.power_on_command = settings.power_off_command = {"/bmc"};
  Steps steps;
  try {
    steps = parse_steps(input, "steps", settings);
  } catch (const InputError& error) {
    return require(std::string_view(error.what()).starts_with("steps"));
  }
  require(!steps.empty() && !steps.leave_off(steps.list.size()));
  for (const auto& step : steps.list)
    require(command_for(step, {"n2", "n1"}).size() == step.command.size());
}
