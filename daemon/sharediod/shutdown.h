// A shutdown that Slurm knows nothing of, such as `reboot` typed on a host.
#pragma once

#include "daemon/sharediod/state.h"

namespace sharedio {

// Holds a systemd inhibitor on a host for as long as one of its clients runs a job.
[[noreturn]] void inhibit_while_clients_work(SharedState& shared);

// For when the daemon is told to stop. If the whole system is stopping, this tells the clients and
// drains them, within a few seconds.
void warn_clients_of_shutdown(SharedState& shared);

}  // namespace sharedio
