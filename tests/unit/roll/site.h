// A cluster of two-node trays as Slurm would describe it, which takes a roll's changes.
#pragma once

#include <fmt/core.h>

#include <algorithm>

#include "common/roll/forecast.h"
#include "common/roll/ledger.h"
#include "common/roll/reservations.h"

namespace sharedio {

// Tray i has the host "h<i>" and the client "c<i>".
struct Site {
  explicit Site(std::size_t count, RollRules roll_rules = {})
      : rules(std::move(roll_rules)), memories(count) {
    for (std::size_t i = 0; i < count; ++i) {
      trays.push_back({.host = fmt::format("h{}", i), .clients = {fmt::format("c{}", i)}});
      for (const auto& name : trays.back().nodes()) {
        view.nodes.push_back({.name = name, .boot_time = now - 1h});
        links[name] = {.gigabits = 400};
        names.push_back(name);
      }
    }
    apply(enrol(names, view, rules, now));
  }

  Node& node(const std::string& name) { return *std::ranges::find(view.nodes, name, &Node::name); }

  // A limit of zero is none.
  Job& start_job(const std::string& name, std::chrono::seconds limit) {
    return view.jobs->emplace_back(Job{.id = ++last_job,
                                       .user = "alice",
                                       .nodes = {name},
                                       .end = limit == 0s ? WallTime{} : now + limit});
  }

  void apply(const Changes& changes) {
    using enum Change::Kind;
    for (const auto& change : changes) {
      if (!change.reservation.empty()) {
        foresee(*view.reservations, {change});
        continue;
      }
      Node& target = node(change.node);
      const Comment comment = comment_after(change, {.hold = target.hold, .claims = target.claims});
      std::tie(target.hold, target.claims) = std::tie(comment.hold, comment.claims);
      if (change.kind == put_claims) continue;
      if (change.kind == power_up) {
        target.powered_down = false;
        continue;
      }
      target.reason = change.reason;
      target.reason_time = now;
      target.drain = change.kind == drain || (target.drain && change.kind != undrain);
      target.down = target.down || change.kind == down || change.kind == reboot;
      if (change.kind != reboot) continue;
      target.reboot_issued = true;
      target.reason += " : reboot issued";
      ++reboots[change.node];
    }
  }

  void boot(Node& target) const {
    target.down = target.reboot_issued = false;
    target.boot_time = target.slurmd_start = now;
  }

  // Rebooting nodes come up, and daemons undo the drains that they were given back.
  void settle() {
    now += 1s;
    for (auto& target : view.nodes) {
      if (target.reboot_issued) boot(target);
      const auto record = record_of(target);
      if (!record || record->cause != Cause::released) continue;
      target.down = record->next == NextState::down;
      target.drain = record->earlier.drain;
      target.reason = record->earlier.reason;
      target.hold.clear();
    }
  }

  std::vector<TrayFacts> facts() const {
    std::vector<WallTime> marks;
    for (const auto& memory : memories) marks.push_back(memory.steps.mark);
    return survey(trays, view, rules, marks);
  }

  std::vector<Forecast> plan() const { return forecast(facts(), memories, rules, view, now); }

  // Each daemon that answers has stored its tray's claims.
  Result told() {
    Result result;
    for (const auto& tray : trays) {
      for (const auto& name : tray.nodes()) {
        if (!links.at(name).silent_for)
          result.peers[name] = {
              .boot = "b" + name, .claims = node(tray.host).claims, .informed = true};
      }
    }
    return result;
  }

  // One round. Returns the trays' states, with spaces between.
  std::string round() {
    const auto seen = facts();
    const Uptime uptime = now.time_since_epoch();
    for (std::size_t i = 0; i < seen.size(); ++i) watch_save(seen[i], view, uptime, memories[i]);
    moves = decide_roll(
        seen, memories,
        {rules, links, now, pace, claims_of_other_rolls(view, rules, now), told(), uptime});
    const auto writes = keep_reservations(seen, moves, *view.reservations, rules, now);
    Names states;
    for (std::size_t i = 0; i < moves.size(); ++i) {
      remember(moves[i], now, memories[i]);
      Changes changes = moves[i].changes;
      changes.resize(std::min(changes.size(), std::exchange(writes_left, SIZE_MAX)));
      apply(changes);
      states.emplace_back(name_of(moves[i].state));
    }
    for (const auto& write : writes) apply(write.changes);
    reservation_writes += writes.size();
    return join(states, " ");
  }

  std::string rounds(int count) {
    for (int i = 1; i < count; ++i) {
      round();
      settle();
    }
    return round();
  }

  RollRules rules;
  WallTime now{1'800'000'000s};
  std::vector<Tray> trays;
  Names names;
  SlurmView view{.jobs = std::vector<Job>(),
                 .reservations = std::vector<Reservation>(),
                 .settings = SlurmSettings()};
  LinkReports links;
  std::vector<TrayMemory> memories;
  std::vector<Move> moves;
  std::map<std::string, int> reboots;
  JobId last_job = 0;
  Pace pace = Pace::full;
  std::size_t writes_left = SIZE_MAX;  // The next move is cut off after so many.
  std::size_t reservation_writes = 0;
};

}  // namespace sharedio
