// One reading of Slurm for many queries, since listing the jobs downloads the whole table.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "common/protocol/steps.h"

namespace sharedio {

// Throws if Slurm does not answer. It may be called from several threads.
using SlurmReader = std::function<SlurmView(const SlurmQuery&)>;

// Each query names its nodes.
// Gives each result the view, or the error, that its own query would have had. Both maps are by
// host. Nothing is kept between calls, so no query is served by a reading that began before it.
void read_for_all(const std::map<std::string, SlurmQuery>& queries, const SlurmReader& read,
                  std::map<std::string, Result>& results);

}  // namespace sharedio
