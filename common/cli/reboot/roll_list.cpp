#include "common/cli/reboot/roll_list.h"

#include "common/os/interrupt.h"
#include "common/os/machine.h"
#include "common/protocol/seal.h"
#include "common/roll/ledger.h"
#include "common/runner/patience.h"
#include "common/runner/perform.h"
#include "common/slurm/slurm.h"

namespace sharedio {

void RollList::write(const Changes& changes) {
  const WallTime time = now().wall;
  change_slurm(changes);
  unsaved_ = changes;
  written_ = time;
}

void RollList::enrol_nodes(const Names& nodes, const SlurmView& view) {
  write(enrol(nodes, view, rules_, now().wall));
}

bool RollList::stands(const SlurmSettings& settings, WallTime read_at) {
  if (is_unsaved() && settings.controller_started > written_) {
    write(unsaved_);
    return false;
  }
  if (read_at >= written_ + state_save_delay) unsaved_.clear();
  return true;
}

// It is only for others to see, so a failure is none of the roll's.
void RollList::show_driven(const SlurmView& view, bool is_driven) const {
  const WallTime time = now().wall;
  Changes changes;
  for (const auto& reservation : view.reservations.value()) {
    if (!is_own_ledger(reservation, rules_)) continue;
    if (!is_driven || !ledger_in(reservation).value().is_driven(time + rules_.lease / 2))
      changes.push_back(drive_ledger(reservation, is_driven ? time + rules_.lease : WallTime{}));
  }
  if (!changes.empty()) perform(Write{changes});
}

void RollList::close(const Names& nodes, const SlurmView& view) {
  std::vector<Reservation> own = view.reservations.value();
  std::erase_if(own, [&](const Reservation& other) { return !is_own_ledger(other, rules_); });
  with_patience([&] { write(strike_off(nodes, own, now().wall)); });
  while (is_unsaved() && !interrupted()) {
    pause_for(1s);
    with_patience([&] {
      const WallTime time = now().wall;
      stands(read_slurm({.settings = true}).settings.value(), time);
    });
  }
}

}  // namespace sharedio
