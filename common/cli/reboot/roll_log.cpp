#include "common/cli/reboot/roll_log.h"

#include <fmt/core.h>

#include "common/cli/registry.h"
#include "common/controller/notify_site.h"
#include "common/controller/unsent.h"
#include "common/os/log.h"
#include "common/os/machine.h"

namespace sharedio {
namespace {

constexpr std::size_t max_logged_result = 400;

// What a tray waits for may name a job.
std::string result_of(const Move& move) {
  const bool has_cause =
      (move.state == TrayState::failed || is_settled(move.state)) && !move.detail.empty();
  return name_of(move.state) + (has_cause ? ": " + move.detail : "");
}

Names unsettled_nodes(const RollSetup& setup, const std::vector<TrayMemory>& memories) {
  Names nodes;
  for (std::size_t i = 0; i < memories.size(); ++i) {
    if (!is_settled(memories[i].state) || memories[i].state == TrayState::skipped)
      std::ranges::copy(setup.trays[i].nodes(), std::back_inserter(nodes));
  }
  return nodes;
}

}  // namespace

RollLog::RollLog(const RollSetup& setup, const std::vector<TrayMemory>& memories)
    : setup_(setup), book_(unsettled_nodes(setup, memories), "roll", setup.spec.reason, false) {
  book_.name_roll(setup.spec.name, setup.spec.owner);
  for (std::size_t i = 0; i < memories.size(); ++i) {
    if (memories[i].steps.begun) steps_[i] = step_entry(i, memories[i].steps);
  }
}

// The next driver makes the same one, and so can end it.
Entry RollLog::step_entry(std::size_t tray, const StepProgress& progress) const {
  const RollSpec& spec = setup_.spec;
  return {.id = fmt::format("step.{}.{:04}", spec.key, progress.starts),
          .revision = 1,
          .time = progress.since,
          .nodes = setup_.trays[tray].nodes(),
          .action = setup_.rules.steps.place_of(progress.done),
          .user = spec.owner,
          .roll = spec.name,
          .reason = spec.reason,
          .result = "running"};
}

void RollLog::note_round(const std::vector<TrayFacts>& trays, const std::vector<Move>& moves,
                         const std::vector<TrayMemory>& memories) {
  using enum TrayState;
  std::vector<Entry> news;
  for (std::size_t i = 0; i < moves.size(); ++i) {
    const Move& move = moves[i];
    for (const auto& job : move.victims) book_.note_job(job, job.state != JobState::completing);
    for (const auto& job : trays[i].jobs) {
      if (!setup_.rules.force && (move.state == reserved || move.state == draining))
        book_.note_job(job, false);
    }
    // A tray that has failed or was skipped may yet pass.
    book_.note(setup_.trays[i].host, result_of(move),
               move.state == done || move.state == cancelled);

    const bool runs = memories[i].steps.begun && !is_settled(move.state);
    if (runs && !steps_.contains(i)) news.push_back(steps_[i] = step_entry(i, memories[i].steps));
    if (runs || !steps_.contains(i)) continue;
    Entry& entry = news.emplace_back(std::move(steps_.extract(i).mapped()));
    ++entry.revision;
    entry.ended = now().wall;
    const bool has_passed = move.state != failed && !is_settled(move.state);
    entry.result = has_passed ? "done" : printable(result_of(move), max_logged_result);
  }
  book_.send();
  if (!news.empty()) deliver_entries(config().settings, std::move(news));
}

void RollLog::conclude(const std::vector<Move>& moves, const std::string& outcome) {
  for (std::size_t i = 0; i < moves.size(); ++i) {
    const bool is_last_word = moves[i].state == TrayState::failed || is_settled(moves[i].state);
    book_.note(setup_.trays[i].host,
               result_of(moves[i]) + (is_last_word ? "" : " when the roll was " + outcome), true);
  }
}

void notify_of_roll(const RollSetup& setup, const RollStore& store) try {
  const RollState state = store.state();
  Names counts;
  for (const auto& [word, count] : state.trays) counts.push_back(fmt::format("{} {}", count, word));
  const bool has_faults = state.nodes.contains("failed") || state.nodes.contains("skipped");
  const Problem news{
      .code = "roll-" + state.outcome,
      .nodes = setup.members,
      .seen = fmt::format("the roll {} is {}{}. Trays: {}", store.name(), state.outcome,
                          state.why.empty() ? "" : ", since " + state.why, join(counts, ", ")),
      .next = has_faults || state.outcome == "stopped" ? "sharedio roll show " + store.name() : "",
      .since = now().wall};
  notify_site(config().settings, news, {{"roll", store.name()}, {"trays", state.nodes}});
} catch (const std::exception& error) {
  log("NotifyCommand: {}", error.what());
}

}  // namespace sharedio
