// Holding a job in its prolog until its node may run it.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace sharedio {

// Why the job must not start here. Empty if it may. Throws if there is nobody to ask.
// `helper` is the path of sharedio-launch. `on_wait` hears why it waits, once.
std::string await_launch(std::uint32_t job, const std::string& helper,
                         const std::function<void(const std::string&)>& on_wait);

void report_slurmd();
void report_job_end(std::uint32_t job);

}  // namespace sharedio
