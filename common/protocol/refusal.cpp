// Slurm drains a node whose prolog refuses a job. If the refusal was ours, so is that drain.
#include "common/protocol/request.h"

namespace sharedio {
namespace {

// Slurm reports the failed prolog within seconds. A later "Prolog error" is someone else's.
constexpr std::chrono::seconds refusal_echo = 30s;

}  // namespace

bool is_our_prolog_error(const Node& self, const Memory& memory) {
  if (!self.drain || memory.refused == WallTime{}) return false;
  // Slurm sets no reason where there is one, and from 24.11 it may have kept that of our undrain.
  if (self.reason == "resumed") return self.reason_time <= memory.refused;
  return self.reason == prolog_error &&
         std::chrono::abs(self.reason_time - memory.refused) <= refusal_echo;
}

// Also once somebody has taken that drain for an admin's, and has put our record on top.
Decision own_refusal(const Facts& facts, Memory& memory) {
  const Node& self = facts.self;
  // The note that we would replace may tell of a resume, which cancels the request.
  const Phase phase = memory.request.phase;
  if (phase == Phase::resetting || (is_stored(phase) && lifted_request(self))) return std::nullopt;
  if (is_our_prolog_error(self, memory)) {
    const auto cut_off = record_of({.name = self.name, .hold = self.hold});
    const Record beneath = cut_off.value_or(Record());
    const auto text = self.name + " refused a job, and returns shortly";
    return Write{
        {put_record(self, beneath.cause == Cause::request ? beneath : released(beneath, text))}};
  }
  if (memory.refusal_owned == memory.refused) return std::nullopt;
  auto own = record_of(self);
  const std::string reason = own ? without_reboot_marks(own->earlier.reason) : "";
  if ((reason != prolog_error && reason != "resumed") || !own->earlier.drain || own->text.empty()) {
    if (facts.now.wall > memory.refused + refusal_echo) memory.refusal_owned = memory.refused;
    return std::nullopt;
  }
  own->earlier = {};
  return Write{{put_record(self, *own)}};
}

}  // namespace sharedio
