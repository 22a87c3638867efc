#include "common/roll/survey.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "common/core/backfill.h"
#include "common/core/node_index.h"
#include "common/core/occupancy.h"
#include "common/roll/ledger.h"

namespace sharedio {
namespace {

constexpr std::size_t max_quoted_reason = 100;

WallTime end_of(const Job& job) { return job.end == WallTime{} ? WallTime::max() : job.end; }

std::string reservation_tag(const RollRules& rules) {
  return rules.name.empty() ? "roll" : "roll-" + rules.key;
}

// `wakes` is for a node that the roll wakes if it sleeps.
std::string why_taken(const NodeFacts& facts, const Claims& claims, bool wakes) {
  const Node& node = *facts.node;
  for (const auto& command :
       {claimed_record(node, claims), facts.top ? command_in(*facts.top) : std::nullopt}) {
    if (command && is_outage(command->cause) && !is_ended(claims, command->claim))
      return command->text.empty() ? node.name + " is claimed" : command->text;
  }
  // A reboot that has failed is a fault of its tray, also once power saving has suspended the node.
  if (node.powered_down && !facts.rebooted && !wakes && !facts.has_request())
    return node.name + " is powered off";
  return node.future ? node.name + " is a FUTURE node" : "";
}

std::string why_broken(const NodeFacts& facts) {
  const Node& node = *facts.node;
  if (facts.has_request() && facts.top->stage == Stage::failed)
    return facts.top->text.empty() ? node.name + " cannot reboot" : facts.top->text;
  if (!node.down || node.reboot_issued) return {};
  if (facts.rebooted && facts.top && is_down_by_us(node, *facts.top)) return {};
  const std::string& reason = facts.top ? facts.top->earlier.reason : node.reason;
  if (reason.empty()) return node.name + " is DOWN";
  return fmt::format("{} is DOWN ({})", node.name, printable(reason, max_quoted_reason));
}

void add_job(TrayFacts& tray, const Job& job, const std::string& node) {
  if (tray.jobs.empty() || tray.jobs.back().id != job.id) {
    tray.jobs.push_back({.id = job.id, .user = job.user, .state = job.state, .end = job.end});
  }
  tray.jobs.back().nodes.push_back(node);
}

void add_reservation(TrayFacts& tray, const Reservation& reservation, const std::string& node,
                     const std::optional<WallTime>& began, bool is_ours) {
  if (!is_our_reservation(reservation)) {
    tray.others_reservations.push_back(
        {reservation.name, {node}, reservation.start, reservation.end});
  }
  if (node != tray.names.front()) return;
  if (began) tray.began = began;
  if (is_ours) tray.reservation = &reservation;
}

NodeFacts facts_of(const Node& node, const TrayFacts& tray, WallTime mark, bool wakes) {
  NodeFacts facts{.node = &node, .top = record_of(node)};
  facts.rebooted = node.boot_time > mark;
  facts.unfit =
      why_taken(facts, (tray.nodes.empty() ? node : *tray.nodes.front().node).claims, wakes);
  facts.is_taken = !facts.unfit.empty();
  if (!facts.is_taken) facts.unfit = why_broken(facts);
  for (const auto& job : tray.jobs) {
    if (job.state != JobState::completing && contains(job.nodes, node.name)) {
      facts.free_at = std::max(facts.free_at, end_of(job));
    }
  }
  return facts;
}

}  // namespace

bool TrayFacts::empty() const {
  return jobs.empty() && std::ranges::none_of(nodes, [](const NodeFacts& facts) {
           return facts.node->allocated || facts.node->completing;
         });
}

const Job* TrayFacts::last_job() const {
  return jobs.empty() ? nullptr : &*std::ranges::min_element(jobs, ends_later);
}

WallTime TrayFacts::empty_at(WallTime now) const {
  for (const auto& node : nodes) now = std::max(now, node.free_at);
  return now;
}

std::vector<Job> jobs_left(std::vector<Job> jobs, const SlurmView& view) {
  std::unordered_set<std::string_view> busy;
  for (const auto& node : view.nodes) {
    if (node.allocated || node.completing || node.boot_time == WallTime{}) busy.insert(node.name);
  }
  std::erase_if(jobs, [&](const Job& job) {
    return job.state != JobState::suspended &&
           !std::ranges::all_of(job.nodes, [&](auto& name) { return busy.contains(name); });
  });
  return jobs;
}

std::string roll_reservation_name(const std::string& host, const RollRules& rules) {
  return reservation_name(host, reservation_tag(rules));
}

bool is_rolls_reservation(const Reservation& reservation, const RollRules& rules) {
  return is_our_reservation(reservation) && !is_ledger(reservation.name) &&
         reservation.name.ends_with("_" + reservation_tag(rules));
}

std::vector<Claim> claims_of_other_rolls(const SlurmView& view, const RollRules& rules,
                                         WallTime now) {
  std::vector<Claim> claims;
  std::optional<NodeIndex> index;
  const auto is_drained = [&](const std::string& name) {
    if (!index) index = index_nodes(view);
    return index->contains(name) && record_of(*index->at(name));
  };
  for (const auto& node : view.nodes) {
    for (const auto& claim : node.claims) {
      if (claim.kind != ClaimKind::roll || rules.owns(claim) || has_lapsed(claim.until, now))
        continue;
      if (claim.live() || std::ranges::any_of(claim.nodes, is_drained)) claims.push_back(claim);
    }
  }
  return claims;
}

std::vector<TrayFacts> survey(const std::vector<Tray>& trays, const SlurmView& view,
                              const RollRules& rules, const std::vector<WallTime>& marks) {
  struct Place {
    TrayFacts* tray;
    const Node* node = nullptr;
  };
  std::vector<TrayFacts> found(trays.size());
  std::unordered_map<std::string_view, Place> places(view.nodes.size());
  for (std::size_t i = 0; i < trays.size(); ++i) {
    found[i].names = trays[i].nodes();
    for (const auto& name : found[i].names) places.emplace(name, Place{&found[i]});
  }
  const auto at = [&](const std::string& name, const auto& note) {
    if (const auto place = places.find(name); place != places.end()) note(place->second);
  };
  for (const auto& node : view.nodes) at(node.name, [&](Place& place) { place.node = &node; });
  for (const auto& job : view.jobs.value()) {
    for (const auto& node : job.nodes)
      at(node, [&](Place& place) { add_job(*place.tray, job, node); });
  }
  for (const auto& reservation : view.reservations.value()) {
    std::optional<WallTime> began;
    if (is_own_ledger(reservation, rules)) began = ledger_in(reservation).value().began;
    const bool is_ours = is_rolls_reservation(reservation, rules);
    for (const auto& node : reservation.nodes) {
      at(node,
         [&](Place& place) { add_reservation(*place.tray, reservation, node, began, is_ours); });
    }
  }
  const auto is_awake = [&](const std::string& name) {
    return places.at(name).node != nullptr && !places.at(name).node->powered_down;
  };
  for (std::size_t i = 0; i < found.size(); ++i) {
    TrayFacts& tray = found[i];
    const WallTime mark = rules.steps.empty() ? tray.began.value_or(unknown_time)
                          : marks.empty()     ? unknown_time
                                              : marks[i];
    for (const auto& name : tray.names) {
      // A host that Slurm takes for asleep still runs for a client that is awake.
      const bool wakes = !rules.steps.empty() ||
                         (name == tray.names.front() && std::ranges::any_of(tray.names, is_awake));
      if (const Node* node = places.at(name).node)
        tray.nodes.push_back(facts_of(*node, tray, mark, wakes));
    }
  }
  return found;
}

}  // namespace sharedio
