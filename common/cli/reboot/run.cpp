#include "common/cli/reboot/run.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/cli/changing.h"
#include "common/cli/reboot/cluster_reading.h"
#include "common/cli/reboot/link_reports.h"
#include "common/cli/reboot/roll_list.h"
#include "common/cli/reboot/roll_log.h"
#include "common/cli/reboot/roll_writes.h"
#include "common/cli/reboot/task_watch.h"
#include "common/cli/reboot/vetting.h"
#include "common/cli/registry.h"
#include "common/core/hostlist.h"
#include "common/os/interrupt.h"
#include "common/os/machine.h"
#include "common/roll/forecast.h"
#include "common/runner/tray_claims.h"
#include "common/slurm/slurm.h"

namespace sharedio {
namespace {

using enum TrayState;

// A round reads every node, so a larger cluster gets fewer of them.
constexpr Duration pause_per_node = 1ms;
constexpr Duration shortest_pause = 1s;
// The plan goes by the median of so many of the last trays.
constexpr std::size_t outages_measured = 9;

class Driver {
 public:
  Driver(const RollSetup& setup, RollRun run)
      : setup_(setup),
        store_(run.store),
        rules_(setup.rules),
        memories_(std::move(run.memories)),
        moves_(memories_.size()),
        state_(store_ != nullptr ? store_->state() : RollState()),
        progress_(setup.trays, rules_.name, run.json),
        log_(setup, memories_) {
    for (const auto& warning : run.warnings) progress_.note("Warning: " + warning);
    if (state_.outage_time > 0s) rules_.outage_time = state_.outage_time;
    state_.outcome = state_.why = "";
    work_.note_cut_off(memories_);
  }

  int run() {
    return log_.during([this] { return drive(); });
  }

 private:
  int drive() {
    if (!state_.heard) list_.enrol_nodes(setup_.members, setup_.view);
    state_.heard = state_.heard.value_or(RollOrder());
    bool stopping = false;
    for (bool is_over = false; !is_over;) {
      stopping = interrupted();
      const bool is_whole = try_round(stopping);
      is_over = work_.is_idle() && (stopping || (is_whole && is_calm_ && roll_is_over(moves_)));
      if (!is_over) rest(stopping);
    }
    return conclude(stopping);
  }

  Duration pause() const {
    return std::max(shortest_pause, pause_per_node * std::ssize(setup_.view.nodes));
  }

  void rest(bool stopping) {
    const Duration length = std::min<Duration>(wrote_ ? pause() / 4 : pause(), rules_.lease / 4);
    if (!stopping) return pause_for(length);
    complain("Waiting for the steps and checks that run here. kill -9 would cut them off.");
    sleep_for(length);
  }

  // A controller that is away for a while does not end the roll, and nor does a full disk.
  bool try_round(bool stopping) try {
    wrote_ = false;
    work_.collect(memories_);
    hear_order();
    tasks_.collect(memories_);
    save();
    Result told = tell_seals();
    const WallTime time = now().wall;
    reading_.read(needs_jobs(), list_.is_unsaved() || std::ranges::any_of(memories_, awaits_save));
    const SlurmView& view = reading_.view();
    if (view.settings && !list_.stands(*view.settings, time)) return false;
    grouping_.update(view, rules_);

    std::vector<WallTime> marks;
    for (const auto& memory : memories_) marks.push_back(memory.steps.mark);
    const auto facts = survey(setup_.trays, view, rules_, marks);
    for (std::size_t i = 0; i < facts.size(); ++i)
      watch_save(facts[i], view, now().uptime, memories_[i]);
    const Pace pace = stopping                                 ? Pace::stopping
                      : state_.heard.value().wish == Wish::run ? Pace::full
                                                               : Pace::paused;
    decide(facts, pace, std::move(told));
    if (!stopping) last_error_.clear();
    if (std::exchange(first_round_, false)) announce(facts);
    wrote_ = writer_.write(moves_, view);
    work_.start(moves_, memories_, stopping);
    const auto reservations =
        keep_reservations(facts, moves_, view.reservations.value(), rules_, now().wall);
    is_calm_ = reservations.empty();
    writer_.write(reservations);
    list_.show_driven(view, true);
    progress_.show(moves_, memories_);
    log_.note_round(facts, moves_, memories_);
    return true;
  } catch (const std::exception& error) {
    complain(error.what());
    return false;
  }

  bool needs_jobs() const {
    return rules_.force || std::ranges::any_of(memories_, [](const TrayMemory& memory) {
             return awaits_seal(memory) && memory.steps.starts == 0;
           });
  }

  Result tell_seals() const {
    std::vector<Tray> trays;
    TrayClaims claims;
    for (std::size_t i = 0; i < memories_.size(); ++i) {
      if (!awaits_seal(memories_[i])) continue;
      trays.push_back(setup_.trays[i]);
      claims[trays.back().host] = {memories_[i].claim.value()};
    }
    return trays.empty() ? Result() : deliver_claims(config().settings, trays, claims, setup_.view);
  }

  // No move is carried out unless it is stored, or a step could run twice.
  void decide(const std::vector<TrayFacts>& facts, Pace pace, Result told) {
    LinkReports links;
    const WallTime time = now().wall;
    const RollRound round{rules_,
                          links,
                          time,
                          pace,
                          claims_of_other_rolls(reading_.view(), rules_, time),
                          std::move(told),
                          now().uptime};
    auto moves = decide_roll(facts, memories_, round);
    Names to_ask;
    for (const auto& move : moves) std::ranges::copy(move.to_ask, std::back_inserter(to_ask));
    links = asker_.ask(to_ask, reading_.view());
    if (!to_ask.empty()) moves = decide_roll(facts, memories_, round);
    auto memories = memories_;
    for (std::size_t i = 0; i < moves.size(); ++i) {
      if (moves[i].state == done && memories[i].state == returning)
        measure(time - memories[i].out_since);
      remember(moves[i], time, memories[i]);
    }
    if (store_ != nullptr) store_trays(setup_, memories, moves, state_, *store_);
    moves_ = std::move(moves);
    memories_ = std::move(memories);
  }

  void measure(std::chrono::seconds outage) {
    outages_.push_back(outage);
    if (outages_.size() > outages_measured) outages_.erase(outages_.begin());
    auto sorted = outages_;
    std::ranges::sort(sorted);
    // The next tray takes a round to be drained.
    state_.outage_time = rules_.outage_time =
        sorted[(sorted.size() - 1) / 2] + std::chrono::ceil<std::chrono::seconds>(pause());
  }

  void save() {
    if (store_ != nullptr) store_trays(setup_, memories_, moves_, state_, *store_);
  }

  void hear_order() {
    if (store_ == nullptr) return;
    const RollOrder order = store_->order();
    const RollOrder heard = state_.heard.value();
    if (order.serial != heard.serial) {
      set_limits(store_->spec(), setup_, rules_);
      grouping_.rebase(rules_.groups);
    }
    if (order.retries != heard.retries) retry();
    if (order.wish != heard.wish && order.wish != Wish::cancel)
      progress_.note(order.wish == Wish::pause ? "Paused. Trays that have begun are finished."
                                               : "Resumed.");
    if (order.wish == Wish::cancel && heard.wish != Wish::cancel)
      list_.close(setup_.members, read_slurm({.reservations = true}));
    state_.heard = order;
  }

  void retry() {
    auto memories = memories_;
    Names nodes;
    for (std::size_t i = 0; i < memories.size(); ++i) {
      if (memories[i].state != failed && memories[i].state != skipped) continue;
      try_again(memories[i]);
      std::ranges::copy(setup_.trays[i].nodes(), std::back_inserter(nodes));
    }
    if (nodes.empty()) return;
    run_preflight(setup_, memories);
    list_.enrol_nodes(nodes, read_slurm({.all_nodes = true, .reservations = true}));
    memories_ = std::move(memories);
    progress_.note("Trying again: " + compress_hostlist(nodes));
  }

  void complain(const std::string& error) {
    if (std::exchange(last_error_, error) != error) progress_.note(error);
  }

  void announce(const std::vector<TrayFacts>& facts) {
    const auto served = std::ranges::find_if(
        facts, [](const TrayFacts& tray) { return tray.began && tray.any(&NodeFacts::rebooted); });
    if (served != facts.end()) {
      progress_.note(fmt::format(
          "Carrying on the roll of {}. To reboot its finished trays again, cancel it first.",
          local_time(served->began.value())));
    }
    progress_.note(fmt::format("Trays: {}, at most {} at a time.", facts.size(), rules_.max_trays));
  }

  bool has(TrayState state) const { return std::ranges::count(moves_, state, &Move::state) > 0; }

  int conclude(bool stopping) {
    // A roll with a name finishes without the trays that were given up.
    const bool is_cancelled = state_.heard.value().wish == Wish::cancel ||
                              (has(cancelled) && (store_ == nullptr || !has(done)));
    state_.outcome = stopping       ? "interrupted"
                     : has(queued)  ? "stopped"
                     : is_cancelled ? "cancelled"
                                    : "finished";
    for (const auto& move : moves_) state_.why = move.barred.empty() ? state_.why : move.barred;
    const bool stays_open = stopping || has(failed) || has(queued);
    if (!first_round_ && stays_open) list_.show_driven(reading_.view(), false);
    if (!stays_open) list_.close(setup_.members, reading_.view());
    save();
    progress_.conclude(moves_, state_.outcome, state_.why);
    log_.conclude(moves_, state_.outcome);
    if (store_ != nullptr && !stopping) {
      notify_of_roll(setup_, *store_);
      store_->set_detached(false);
    }
    const bool complete = std::ranges::all_of(
        moves_, [](const Move& move) { return move.state == done && move.left_out.empty(); });
    return complete && !stopping ? exit_ok : exit_fault;
  }

  const RollSetup& setup_;
  RollStore* store_;
  RollRules rules_;  // With the other rolls' limits, and the time that a tray is seen to take.
  std::vector<TrayMemory> memories_;
  std::vector<Move> moves_;
  RollState state_;
  Progress progress_;
  RollLog log_;
  RollList list_{rules_};
  RollReading reading_;
  Grouping grouping_{setup_};
  LinkAsker asker_;
  SiteWork work_{setup_, store_};
  TaskWatch tasks_{setup_, store_};
  RollWriter writer_{setup_.trays, memories_, progress_};
  std::vector<std::chrono::seconds> outages_;
  std::string last_error_;
  bool wrote_ = false;
  bool is_calm_ = false;  // Its reservations were as wanted.
  bool first_round_ = true;
};

}  // namespace

void store_trays(const RollSetup& setup, const std::vector<TrayMemory>& memories,
                 const std::vector<Move>& moves, RollState& state, RollStore& store) {
  // To the minute, so that a plan which slides by a second is not written in every round.
  const auto roughly = [](WallTime time) {
    return time == unknown_time ? WallTime{}
                                : WallTime(std::chrono::ceil<std::chrono::minutes>(time));
  };
  std::vector<StoredTray> trays;
  trays.reserve(memories.size());
  for (std::size_t i = 0; i < memories.size(); ++i)
    trays.push_back({setup.trays[i].nodes(), memories[i], roughly(moves[i].turn)});
  state.expected_end = roughly(expected_end(moves));
  store.put(trays, state);
}

int run_roll(const RollSetup& setup, RollRun run) {
  catch_interrupts();
  if (!setup.rules.steps.empty()) allow_all_descriptors();
  return Driver(setup, std::move(run)).run();
}

}  // namespace sharedio
