#include "common/protocol/round.h"

#include <algorithm>

namespace sharedio {
namespace {

bool drains(const Decision& decision, const Node& node) {
  const auto* write = decision ? std::get_if<Write>(&*decision) : nullptr;
  return write != nullptr && std::ranges::any_of(write->changes, [&](const Change& change) {
           return change.node == node.name &&
                  (change.kind == Change::Kind::drain || change.kind == Change::Kind::fail);
         });
}

// The first part that has work gives the step.
Decision first_step(const Facts& facts, Memory& memory) {
  // The gate on the controller does a host's part in its request, and nothing else.
  const bool is_daemon = !facts.rules.on_controller;
  if (auto step = store_claims(facts, memory)) return step;
  Decision decision = is_daemon ? restore_reason(facts, memory) : Decision();
  if (!decision) decision = own_refusal(facts, memory);
  if (!decision) decision = decide_request(facts, memory);
  // The request may have moved, and the seal goes before any further reading.
  if (auto step = store_claims(facts, memory);
      step && (!decision || std::holds_alternative<Look>(*decision))) {
    return step;
  }
  if (!decision && is_daemon) decision = decide_aftermath(facts, memory);
  if (!decision && is_daemon) decision = decide_hold(facts, memory);
  return decision;
}

}  // namespace

Decision decide_round(const Facts& facts, Memory& memory) {
  follow_claims(facts, memory);
  follow_host(facts, memory);
  Decision decision = first_step(facts, memory);
  // After a crash of the controller, the job that such a drain requeues may be running. Only a
  // request that is handed back looks at the jobs first.
  const bool may_kill_job = memory.request.phase != Phase::handing_back &&
                            facts.self.wakes_for_job() && drains(decision, facts.self);
  return may_kill_job ? Decision() : decision;
}

}  // namespace sharedio
