// A command's entries on their way to the log. Those that sharedioctld does not take wait in
// StateDirectory/unsent on the command's machine, a file for each attempt.
#pragma once

#include <functional>

#include "common/core/settings.h"
#include "common/watch/entry.h"

namespace sharedio {

// Never throws, since no command depends on the log. It says once if the entries have to wait.
void deliver_entries(const Settings& settings, std::vector<Entry> entries);

// Those that wait, for about that long. Throws as `ask_controller` does.
void send_unsent(const Settings& settings, Duration limit);

// Hands over each file that waits, and removes it unless `take` throws.
void take_unsent(const Settings& settings, Duration limit,
                 const std::function<void(std::vector<Entry>)>& take);

}  // namespace sharedio
