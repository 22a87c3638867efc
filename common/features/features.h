// The Slurm features of a node, derived from its hardware.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/core/port.h"
#include "common/core/text.h"
#include "common/core/tray.h"

namespace sharedio {

// Vendor, model, generation, instruction sets, equipment, link speed and role, in that order. What
// is not known is left out. Every name is made of lower-case letters, digits and '_'.
Names node_features(std::string_view cpuinfo, const std::vector<Port>& ports, Role role,
                    const Names& equipment = {});

// Whether the name is ours alone and can change without a change of CPU: a link speed or a role.
bool is_volatile_feature(std::string_view name);

}  // namespace sharedio
