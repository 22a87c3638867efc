// Whether a node may run a roll's task. Only a claim in Slurm can say so, and it names nothing but
// the task: the command is in the node's own file.
#pragma once

#include "common/core/claim.h"

namespace sharedio {

enum class Permit {
  run,
  none,    // Slurm does not show that, or not yet.
  lapsed,  // It was for an earlier boot, in which the task may have run.
};

// `claim` is as Slurm shows it, or null.
inline Permit task_permit(const Claim* claim, std::uint32_t step, const std::string& node,
                          const std::string& boot) {
  if (claim == nullptr || claim->kind != ClaimKind::roll || claim->stage != ClaimStage::sealed ||
      !claim->busy || claim->step != step || claim->task.empty())
    return Permit::none;
  const auto place =
      static_cast<std::size_t>(std::ranges::find(claim->nodes, node) - claim->nodes.begin());
  if (place >= std::min(claim->nodes.size(), claim->boots.size()) || claim->boots[place] == no_boot)
    return Permit::none;
  return claim->boots[place] == boot ? Permit::run : Permit::lapsed;
}

}  // namespace sharedio
