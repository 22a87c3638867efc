#include "common/cli/reboot/roll_writes.h"

#include "common/cli/registry.h"
#include "common/os/parallel.h"
#include "common/runner/perform.h"
#include "common/runner/tray_claims.h"

namespace sharedio {
namespace {

constexpr int max_refusals = 5;

}  // namespace

void RollWriter::add_kills(Move& move) {
  for (const auto& job : move.victims) {
    if (job.state == JobState::completing) continue;
    if (killed_.insert(job.id).second) progress_.kill(job);
    move.changes.push_back({.kind = Change::Kind::cancel_job, .job = job.id});
  }
}

bool RollWriter::write(std::vector<Move>& moves, const SlurmView& addresses) {
  std::vector<std::size_t> writing;
  std::vector<Tray> touched;
  TrayClaims ended;
  for (std::size_t i = 0; i < moves.size(); ++i) {
    add_kills(moves[i]);
    if (moves[i].changes.empty()) continue;
    writing.push_back(i);
    touched.push_back(trays_[i]);
    if (const auto& claim = moves[i].claim; claim && !claim->live())
      ended[trays_[i].host] = {*claim};
  }
  Names errors(writing.size());
  in_parallel(writing.size(),
              [&](std::size_t k) { errors[k] = perform(Write{moves[writing[k]].changes}).error; });
  for (std::size_t k = 0; k < writing.size(); ++k) absorb(writing[k], moves[writing[k]], errors[k]);
  // A daemon lets a drain lapse, or undoes it, only if it knows of it.
  if (!touched.empty()) deliver_claims(config().settings, touched, ended, addresses);
  return contains(errors, "");
}

void RollWriter::absorb(std::size_t tray, const Move& move, const std::string& error) {
  TrayMemory& memory = memories_[tray];
  if (error.empty()) {
    memory.refusals = 0;
    return;
  }
  // A reboot that Slurm has not taken is not one that it has lost.
  if (std::ranges::count(move.changes, Change::Kind::reboot, &Change::kind) > 0)
    memory.asked.clear();
  if (error.ends_with(overtaken)) return;
  if (++memory.refusals == 1) progress_.note(trays_[tray].host + ": " + error);
  if (memory.refusals >= max_refusals) memory.refusal = error;
}

void RollWriter::write(const std::vector<ReservationWrite>& reservations) {
  Names errors(reservations.size());
  in_parallel(reservations.size(),
              [&](std::size_t k) { errors[k] = perform(Write{reservations[k].changes}).error; });
  auto earlier = std::exchange(refused_reservations_, {});
  for (std::size_t k = 0; k < reservations.size(); ++k) {
    if (errors[k].empty()) continue;
    const std::string& name = reservations[k].changes.front().reservation;
    const int refusals = refused_reservations_[name] = earlier[name] + 1;
    if (refusals == 1) progress_.note(errors[k]);
    for (const auto tray : reservations[k].trays) memories_[tray].no_backfill = refusals > 1;
  }
}

}  // namespace sharedio
