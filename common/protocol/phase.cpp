// The phases of a request, and the one place in which they change.
#include <array>

#include "common/protocol/request.h"

namespace sharedio {

const char* name_of(Phase phase) {
  constexpr std::array names{"none",         "pending", "looking", "reserved",
                             "handing_back", "waiting", "asked",   "committing",
                             "resetting",    "failed",  "offering"};
  return names.at(static_cast<std::size_t>(phase));
}

Phase phase_of(Stage stage) {
  constexpr std::array phases{Phase::waiting, Phase::asked, Phase::resetting, Phase::failed};
  return phases.at(static_cast<std::size_t>(stage));
}

void note_end(Memory& memory, const std::string& id, WallTime now) {
  if (id.empty() || find_claim(memory.claims, id) != nullptr) return;
  memory.claims = merged(std::move(memory.claims), {moved({.id = id}, ClaimStage::ended, now)});
}

void enter(Memory& memory, Phase phase, Now now) {
  Request& request = memory.request;
  const Phase before = std::exchange(request.phase, phase);
  if (phase == before) return;
  if (phase == Phase::committing || phase == Phase::offering) {
    request.entered = now.uptime;
    request.seal_unheard = false;
  }
  if (phase != Phase::none) return;
  memory.cancelled =
      !request.started && (before != Phase::offering || request.record.boot == memory.boot);
  note_end(memory, request.record.claim, now.wall);
  request = {};
}

}  // namespace sharedio
