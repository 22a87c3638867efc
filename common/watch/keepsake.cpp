#include "common/watch/keepsake.h"

#include <utility>

#include "common/health/fitness.h"

namespace sharedio {

void carry_over(History& history, const Recall& recall, WallTime now) {
  const Keepsake& kept = recall.keepsake;
  if (!std::exchange(history.recalled, true)) {
    history.merge(recall.drops);
    history.cleared = std::max(history.cleared, kept.cleared);
    // A repair since this boot began outdates all of it.
    if (history.repaired <= kept.repaired) {
      history.repaired = kept.repaired;
      if (history.took_link.empty()) history.took_link = kept.took_link;
      if (history.fault.empty() && !kept.fault.empty()) {
        history.fault = kept.fault;
        history.faulty_port = kept.faulty_port;
        history.last_trouble = now;
        history.standing = kept.drains ? Standing::admitted : Standing::waiting;
      }
    }
  }
  note_repair(history, recall.repaired);
}

}  // namespace sharedio
