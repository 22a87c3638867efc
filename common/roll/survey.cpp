#include "common/roll/survey.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "common/core/backfill.h"
#include "common/core/occupancy.h"
#include "common/roll/ledger.h"

namespace sharedio {
namespace {

constexpr std::size_t max_quoted_reason = 100;

WallTime end_of(const Job& job) { return job.end == WallTime{} ? WallTime::max() : job.end; }

std::string why_taken(const NodeFacts& facts, const Claims& claims) {
  const Node& node = *facts.node;
  for (const auto& command :
       {claimed_record(node, claims), facts.top ? command_in(*facts.top) : std::nullopt}) {
    if (command && is_outage(command->cause) && !is_ended(claims, command->claim))
      return command->text.empty() ? node.name + " is claimed" : command->text;
  }
  if (node.powered_down && !facts.rebooted) return node.name + " is powered off";
  return node.future ? node.name + " is a FUTURE node" : "";
}

std::string why_broken(const NodeFacts& facts) {
  const Node& node = *facts.node;
  if (facts.has_request() && facts.top->stage == Stage::failed)
    return facts.top->text.empty() ? node.name + " cannot reboot" : facts.top->text;
  if (!node.down || node.reboot_issued) return {};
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

void add_reservation(TrayFacts& tray, const Reservation& reservation, const std::string& node) {
  if (is_ledger(reservation.name)) {
    if (node == tray.names.front()) tray.began = ledger_began(reservation);
  } else if (!is_our_reservation(reservation)) {
    tray.others_reservations.push_back(
        {reservation.name, {node}, reservation.start, reservation.end});
  } else if (reservation.name == roll_reservation_name(tray.names.front())) {
    tray.reservation = &reservation;
  }
}

NodeFacts facts_of(const Node& node, const TrayFacts& tray) {
  NodeFacts facts{.node = &node, .top = record_of(node)};
  facts.rebooted = tray.began && node.boot_time > *tray.began;
  facts.unfit = why_taken(facts, (tray.nodes.empty() ? node : *tray.nodes.front().node).claims);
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
    if (node.allocated || node.completing) busy.insert(node.name);
  }
  std::erase_if(jobs, [&](const Job& job) {
    return job.state != JobState::suspended &&
           !std::ranges::all_of(job.nodes, [&](auto& name) { return busy.contains(name); });
  });
  return jobs;
}

std::string roll_reservation_name(const std::string& host) {
  return reservation_name(host, "roll");
}

std::vector<TrayFacts> survey(const std::vector<Tray>& trays, const SlurmView& view) {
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
    for (const auto& node : reservation.nodes) {
      at(node, [&](Place& place) { add_reservation(*place.tray, reservation, node); });
    }
  }
  for (auto& tray : found) {
    for (const auto& name : tray.names) {
      if (const Node* node = places.at(name).node) tray.nodes.push_back(facts_of(*node, tray));
    }
  }
  return found;
}

}  // namespace sharedio
