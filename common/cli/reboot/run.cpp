#include "common/cli/reboot/run.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "common/cli/changing.h"
#include "common/cli/logbook.h"
#include "common/cli/reboot/progress.h"
#include "common/cli/registry.h"
#include "common/core/backfill.h"
#include "common/ipc/facts_json.h"
#include "common/os/interrupt.h"
#include "common/os/machine.h"
#include "common/os/parallel.h"
#include "common/partner/call.h"
#include "common/roll/ledger.h"
#include "common/runner/patience.h"
#include "common/runner/perform.h"
#include "common/runner/site_command.h"
#include "common/slurm/slurm.h"

namespace sharedio {
namespace {

using enum TrayState;

// A round reads every node, so a larger cluster gets fewer of them.
constexpr Duration pause_per_node = 1ms;
constexpr Duration shortest_pause = 1s;
constexpr Duration call_deadline = 3s;
// The job table is read again after this many times as long as a reading took beyond a cheap one.
constexpr int table_rest = 250;
constexpr Duration longest_rest = 5min;
constexpr Duration cheap_reading = 100ms;
constexpr int max_refusals = 5;
constexpr std::size_t max_checks = 32;

LinkReport report_from(const Json& status) {
  LinkReport report;
  // Our own seal is no fault. 0.1.0 knows of none, and lacks this member.
  const Json fault = status.value("why_not_open", status.at("why_not"));
  if (!fault.is_null()) report.fault = fault.get<std::string>();
  for (const auto& port : status.at("ports").get<std::vector<Port>>()) {
    if (port.on_fabric() && port.active()) report.gigabits += port.gigabits().value_or(0);
  }
  return report;
}

// What a tray waits for may name a job.
std::string result_of(const Move& move) {
  const bool has_cause = (move.state == failed || move.state == skipped) && !move.detail.empty();
  return name_of(move.state) + (has_cause ? ": " + move.detail : "");
}

class Roll {
 public:
  Roll(const std::vector<Tray>& trays, const RollRules& rules, bool json, Logbook& book)
      : trays_(trays),
        rules_(rules),
        book_(book),
        progress_(trays, json),
        memories_(trays.size()),
        moves_(trays.size()) {}

  int run(const Names& members, const Changes& enrolment) {
    write_list(enrolment);
    bool stopping = interrupted();
    while (!stopping && !(try_round(false) && roll_is_over(moves_, rules_))) {
      const Duration pause = std::max(shortest_pause, pause_per_node * std::ssize(view_.nodes));
      pause_for(std::min<Duration>(wrote_ ? pause / 4 : pause, rules_.lease / 4));
      stopping = interrupted();
    }
    if (stopping) try_round(true);
    if (!stopping && !has(failed)) {
      write_list(strike_off(members, view_.reservations.value()));
      see_list_saved();
    }
    const std::string outcome = stopping         ? "interrupted"
                                : has(queued)    ? "stopped"
                                : has(cancelled) ? "cancelled"
                                                 : "finished";
    progress_.conclude(moves_, outcome);
    for (std::size_t i = 0; i < moves_.size(); ++i) {
      const std::string result = result_of(moves_[i]);
      book_.note(trays_[i].host,
                 moves_[i].state == failed
                     ? result
                     : fmt::format("{} when the roll was {}", result, outcome),
                 true);
    }
    const bool complete = std::ranges::all_of(
        moves_, [](const Move& move) { return move.state == done && move.left_out.empty(); });
    return complete && !stopping ? exit_ok : exit_fault;
  }

 private:
  bool has(TrayState state) const { return std::ranges::count(moves_, state, &Move::state) > 0; }

  // A crash of slurmctld may lose a change to the roll's list. A lost start would pass for a
  // cancel, and a lost end would have the next roll take its trays for done.
  void write_list(Changes changes) {
    change_slurm(changes);
    unsaved_ = std::move(changes);
    written_ = now().wall;
  }

  // Writes it again if need be.
  bool list_stands(const SlurmSettings& settings, WallTime read_at) {
    if (settings.controller_started > written_) {
      write_list(unsaved_);
      return false;
    }
    if (read_at >= written_ + state_save_delay) unsaved_.clear();
    return true;
  }

  void see_list_saved() {
    while (!unsaved_.empty() && !interrupted()) {
      pause_for(shortest_pause);
      const WallTime time = now().wall;
      list_stands(with_patience([] { return read_slurm({.settings = true}); }).settings.value(),
                  time);
    }
  }

  // A controller that is away for a while does not end the roll.
  bool try_round(bool stopping) {
    wrote_ = false;
    try {
      const WallTime time = now().wall;
      read_cluster();
      if (view_.settings && !list_stands(*view_.settings, time)) return false;
      last_error_.clear();
    } catch (const std::exception& error) {
      complain(error.what());
      return false;
    }
    remember_boots();
    const auto facts = survey(trays_, view_);
    collect_checks();
    decide(facts, stopping);
    if (std::exchange(first_round_, false)) announce(facts);
    if (!stopping) start_checks();
    write();
    progress_.show(moves_);
    keep_log(facts);
    return true;
  }

  void keep_log(const std::vector<TrayFacts>& facts) {
    for (std::size_t i = 0; i < moves_.size(); ++i) {
      const Move& move = moves_[i];
      for (const auto& job : move.victims) book_.note_job(job, job.state != JobState::completing);
      for (const auto& job : facts[i].jobs) {
        if (!rules_.force && (move.state == reserved || move.state == draining))
          book_.note_job(job, false);
      }
      // A tray that has failed may yet pass.
      book_.note(trays_[i].host, result_of(move),
                 move.state == done || move.state == skipped || move.state == cancelled);
    }
    book_.send();
  }

  // A long queue makes the job table costly, so while the roll only waits it goes by an older one.
  // That can delay a tray, and no more: Slurm and the gate look at the jobs before any reboot.
  void read_cluster() {
    const Uptime start = now().uptime;
    const bool reads_jobs = rules_.force || start >= table_due_;
    SlurmView view = read_slurm({.all_nodes = true,
                                 .jobs = reads_jobs,
                                 .reservations = true,
                                 .settings = !unsaved_.empty()});
    if (reads_jobs) {
      table_due_ =
          start + std::min(table_rest * (now().uptime - start - cheap_reading), longest_rest);
    } else {
      view.jobs = jobs_left(view_.jobs.value(), view);
    }
    view_ = std::move(view);
  }

  // Slurm forgets them for a while, when a node is undrained.
  void remember_boots() {
    for (auto& node : view_.nodes) {
      WallTime& known = boot_times_[node.name];
      if (node.boot_time != WallTime{}) known = node.boot_time;
      node.boot_time = known;
    }
  }

  void complain(const std::string& error) {
    if (std::exchange(last_error_, error) != error) progress_.note(error);
  }

  void announce(const std::vector<TrayFacts>& facts) {
    const auto served = std::ranges::find_if(facts, [](const TrayFacts& tray) {
      return std::ranges::any_of(tray.nodes, &NodeFacts::rebooted);
    });
    if (served != facts.end()) {
      progress_.note(fmt::format(
          "Carrying on the roll of {}. To reboot its finished trays again, cancel it first.",
          local_time(served->began.value())));
    }
    progress_.note(fmt::format("Trays: {}, at most {} at a time.", facts.size(), rules_.max_trays));
  }

  void decide(const std::vector<TrayFacts>& facts, bool stopping) {
    const auto ours = std::ranges::count_if(view_.reservations.value(), is_our_reservation);
    const auto own = std::ranges::count_if(facts, [](auto& tray) { return tray.reservation; });
    LinkReports links;
    const RollRound round{.rules = rules_,
                          .links = links,
                          .now = now().wall,
                          .other_reservations = static_cast<std::size_t>(ours - own),
                          .stopping = stopping};
    moves_ = decide_roll(facts, memories_, round);
    Names to_ask;
    for (const auto& move : moves_) std::ranges::copy(move.to_ask, std::back_inserter(to_ask));
    if (!to_ask.empty()) {
      links = ask(to_ask);
      moves_ = decide_roll(facts, memories_, round);
    }
    for (std::size_t i = 0; i < moves_.size(); ++i) {
      remember(moves_[i], round.now, memories_[i]);
    }
  }

  LinkReports ask(const Names& nodes) {
    const WallTime asked = now().wall;
    LinkReports links;
    std::map<std::string, WallTime> silent;
    for (const auto& [node, answer] :
         ask_daemons(config().settings, nodes, view_, {{"op", "status"}}, call_deadline)) {
      try {
        if (!answer.error.empty()) throw std::runtime_error(answer.error);
        links[node] = report_from(answer.reply);
      } catch (const std::exception& error) {
        silent[node] = silent_since_.try_emplace(node, asked).first->second;
        links[node] = {.silent_for = asked - silent[node], .fault = error.what()};
      }
    }
    silent_since_ = std::move(silent);
    return links;
  }

  // They run beside the loop, which has drains to renew meanwhile.
  void start_checks() {
    for (std::size_t i = 0; i < moves_.size() && checks_.size() < max_checks; ++i) {
      if (moves_[i].to_check.empty() || checks_.contains(i)) continue;
      checks_[i] = in_background([nodes = moves_[i].to_check] {
        run_for_list("CheckCommand", config().settings.check_command, nodes, config().settings);
      });
    }
  }

  void collect_checks() {
    for (auto& [i, check] : checks_) {
      if (!has_ended(check)) continue;
      try {
        check.get();
        memories_[i].check_error = "";
      } catch (const std::exception& error) {
        memories_[i].check_error = error.what();
      }
    }
    std::erase_if(checks_, [](const auto& check) { return !check.second.valid(); });
  }

  void add_kills(Move& move) {
    for (const auto& job : move.victims) {
      if (job.state == JobState::completing) continue;
      if (killed_.insert(job.id).second) progress_.kill(job);
      move.changes.push_back({.kind = Change::Kind::cancel_job, .job = job.id});
    }
  }

  // Tray by tray, so that what Slurm refuses for one holds up no other.
  void write() {
    std::vector<std::size_t> writing;
    Names touched;
    for (std::size_t i = 0; i < moves_.size(); ++i) {
      add_kills(moves_[i]);
      if (!moves_[i].changes.empty()) writing.push_back(i);
      const bool holds_nodes = std::ranges::any_of(
          moves_[i].changes, [](const Change& change) { return change.reservation.empty(); });
      if (holds_nodes) std::ranges::copy(trays_[i].nodes(), std::back_inserter(touched));
    }
    Names errors(writing.size());
    in_parallel(writing.size(), [&](std::size_t k) {
      errors[k] = perform(Write{moves_[writing[k]].changes}).error;
    });
    for (std::size_t k = 0; k < writing.size(); ++k) absorb(writing[k], errors[k]);
    // A daemon lets a drain lapse, or undoes it, only if it knows of it.
    if (!touched.empty()) hint(config().settings, touched, view_);
  }

  void absorb(std::size_t i, const std::string& error) {
    TrayMemory& memory = memories_[i];
    wrote_ = wrote_ || error.empty();
    memory.refusals = error.empty() ? 0 : memory.refusals + 1;
    if (error.empty()) return;
    // A reboot that Slurm has not taken is not one that it has lost.
    if (std::ranges::count(moves_[i].changes, Change::Kind::reboot, &Change::kind) > 0)
      memory.asked.clear();
    if (memory.refusals == 1) progress_.note(trays_[i].host + ": " + error);
    if (memory.state == reserved && memory.refusals > 1) memory.no_backfill = true;
    if (memory.refusals >= max_refusals) memory.refusal = error;
    // What cannot even be undone must not keep the command from ending.
    if (memory.refusals >= 2 * max_refusals) moves_[i].changes.clear();
  }

  const std::vector<Tray>& trays_;
  const RollRules& rules_;
  Logbook& book_;
  Progress progress_;
  SlurmView view_;
  std::vector<TrayMemory> memories_;
  std::vector<Move> moves_;
  std::map<std::string, WallTime> silent_since_;
  std::map<std::string, WallTime> boot_times_;
  std::map<std::size_t, std::future<void>> checks_;
  std::set<JobId> killed_;
  Changes unsaved_;  // The last to the roll's list, until Slurm has saved them.
  WallTime written_{};
  Uptime table_due_{};
  std::string last_error_;
  bool wrote_ = false;
  bool first_round_ = true;
};

}  // namespace

int run_roll(const std::vector<Tray>& trays, const Names& members, const Changes& enrolment,
             const RollRules& rules, bool json) {
  Logbook book(members, "roll", rules.reason, false);
  return book.during([&] { return Roll(trays, rules, json, book).run(members, enrolment); });
}

}  // namespace sharedio
