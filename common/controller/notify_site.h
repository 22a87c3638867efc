// NotifyCommand.
#pragma once

#include "common/core/settings.h"
#include "common/ipc/json.h"
#include "common/ipc/socket.h"
#include "common/os/subprocess.h"
#include "common/watch/problems.h"

namespace sharedio {

// `more` has further members. Throws if the command fails.
inline void notify_site(const Settings& settings, const Problem& problem,
                        const Json& more = Json::object()) {
  if (settings.controller.notify_command.empty()) return;
  Json news{{"version", message_version},
            {"time", problem.since},
            {"code", problem.code},
            {"nodes", problem.nodes},
            {"unprotected", problem.unprotects},
            {"seen", printable(problem.seen)},
            {"next", problem.next}};
  news.update(more);
  const Outcome outcome =
      run(settings.controller.notify_command, settings.command_timeout, json_text(news) + "\n");
  if (!outcome.ok()) throw std::runtime_error(outcome.describe());
}

}  // namespace sharedio
