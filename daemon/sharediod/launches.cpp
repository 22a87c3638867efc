#include "daemon/sharediod/launches.h"

#include "common/core/error.h"
#include "common/ipc/json.h"
#include "common/os/machine.h"
#include "common/runner/launch_check.h"
#include "daemon/sharediod/operations.h"

namespace sharedio {

bool asks_for_launch(const std::string& line) {
  try {
    return parse_json_object(line).value("op", Json()) == "launch";
  } catch (const InputError&) {
    return false;
  }
}

std::string answer_launch(SharedState& shared, const std::string& line) {
  const Json request = parse_json_object(line);
  const auto own_verdict = [&] { return answer(shared, request, {.uid = 0}); };
  Json reply = own_verdict();
  LaunchCheck check = shared.read([](const State& state) {
    return LaunchCheck{.config = state.config,
                       .copy = state.agent.memory().claims,
                       .has_heard_host = state.agent.memory().has_heard_host,
                       .own_word = state.config.role() == Role::host
                                       ? std::optional(state.agent.describe(now()))
                                       : std::nullopt,
                       .addresses = state.agent.view(),
                       .resume_timeout = state.resume_timeout()};
  });
  const Settings& settings = check.config.settings;
  if (!reply.value("ready", false) || settings.mode == Mode::observe) return json_text(reply);

  const Verdict verdict = check_tray(check);
  // The link may have dropped meanwhile.
  if (verdict.ready) return json_text(own_verdict());
  shared.change([job = request.at("job").get<JobId>()](State& state) {
    state.held_jobs.insert(job);
    state.agent.on_hint();
  });
  reply["ready"] = false;
  reply["unsure"] = verdict.unsure;
  reply["why_not"] = verdict.why_not;
  reply["wait"] = wait_limit(verdict, settings, check.resume_timeout);
  return json_text(reply);
}

}  // namespace sharedio
