// Taking the secrets out of what goes to a vendor.
#pragma once

#include <string>

#include "common/health/site.h"

namespace sharedio {

// sharedio.conf without its comments, and without the arguments of its commands, which can hold a
// BMC's password. Throws InputError if the syntax is broken.
std::string redact_config(std::string_view text, const std::string& file);

// Only the settings that bear on us.
std::string redact_slurm_keys(const SlurmKeys& keys);

// A log without the lines that name a key or a password.
std::string redact_log(std::string_view text);

}  // namespace sharedio
