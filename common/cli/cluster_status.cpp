#include "common/cli/cluster_status.h"

#include <algorithm>

#include "common/cli/registry.h"
#include "common/cli/selection.h"
#include "common/core/backfill.h"
#include "common/core/drain.h"
#include "common/core/hostlist.h"
#include "common/os/machine.h"
#include "common/partner/call.h"
#include "common/protocol/request.h"
#include "common/roll/ledger.h"
#include "common/runner/peer_json.h"
#include "common/slurm/slurm.h"

namespace sharedio {
namespace {

constexpr std::size_t max_asked_by_default = 128;

std::string slurm_state(const Node& node) {
  std::string state = node.future      ? "future"
                      : node.down      ? "down"
                      : node.allocated ? "allocated"
                                       : "idle";
  const std::pair<bool, const char*> flags[] = {{node.completing, "+completing"},
                                                {node.drain, "+drain"},
                                                {node.fail, "+fail"},
                                                {node.reboot_requested, "+reboot_requested"},
                                                {node.reboot_issued, "+reboot_issued"},
                                                {node.powering_up, "+powering_up"},
                                                {node.powered_down, "+powered_down"},
                                                {node.not_responding, "+not_responding"},
                                                {node.invalid, "+invalid"}};
  for (const auto& [set, name] : flags) state += set ? name : "";
  return state;
}

Json configured_entry(const std::string& name) {
  const Tray tray = config().tray_of(name);
  const Role role = tray.role_of(name);
  Json partners = Json::array();
  for (const auto& partner : role == Role::client ? Names{tray.host} : tray.clients) {
    partners.emplace_back()["node"] = partner;
  }
  Json out;
  out["node"] = name;
  out["role"] = role;
  for (const char* key : {"ready", "link", "slurm_state", "reason", "request", "drain"})
    out[key] = nullptr;
  out["partners"] = std::move(partners);
  return out;
}

class ClusterReading {
 public:
  explicit ClusterReading(SlurmView view) : view_(std::move(view)), index_(index_nodes(view_)) {
    for (const auto& reservation : view_.reservations.value()) {
      if (!is_our_reservation(reservation)) continue;
      const auto ledger = ledger_in(reservation);
      for (const auto& node : reservation.nodes) {
        if (ledger) {
          if (ledger->began >= rolls_[node].began) rolls_[node] = *ledger;
        } else if (!config().tray_of(node).borrows_adapter(node)) {
          reserved_[node] = reservation.start;
        }
      }
    }
  }
  const SlurmView& view() const { return view_; }

  // The job table is the dearest thing to read, so only the nodes that wait are asked about.
  void read_jobs(const Names& nodes) {
    Names waiting;
    for (const auto& tray : config().trays_of(nodes)) {
      const Names members = tray.nodes();
      if (std::ranges::any_of(members, [&](const auto& name) { return waits(name); })) {
        waiting.insert(waiting.end(), members.begin(), members.end());
      }
    }
    if (waiting.empty()) return;
    const auto jobs = read_slurm({.nodes = waiting, .jobs = true}).jobs.value();
    for (const auto& job : jobs) {
      for (const auto& node : job.nodes) jobs_[node].push_back(job);
    }
  }

  Json entry(const std::string& name) const {
    const Node& node = *index_.at(name);
    const Tray tray = config().tray_of(name);
    Json out = configured_entry(name);
    out["slurm_state"] = slurm_state(node);
    out["reason"] =
        (node.drained() || node.down) && !node.reason.empty() ? Json(node.reason) : Json();
    out["request"] = request(name, tray);
    if (out["request"].is_null() && tray.shares_adapter())
      out["request"] = request(tray.host, tray);
    out["drain"] = drain(node, tray);
    // A daemon that answers has its own word on this.
    if (const Claim* seal = seal_on(claims_on(tray, node), name))
      out["seal"] = {{"kind", name_of(seal->kind)}, {"since", seal->at}};
    if (const auto roll = rolls_.find(name); roll != rolls_.end()) {
      const Ledger& ledger = roll->second;
      // 0.1.0 does not show whether its command runs.
      const bool is_known = !ledger.key.empty() || ledger.driven_until != WallTime{};
      out["roll"] = {{"since", ledger.began},
                     {"rebooted", node.boot_time > ledger.began},
                     {"name", ledger.name.empty() ? Json() : Json(ledger.name)},
                     {"reason", ledger.reason.empty() ? Json() : Json(ledger.reason)},
                     {"driven", is_known ? Json(ledger.is_driven(now().wall)) : Json()}};
    }
    return out;
  }

 private:
  const Node* find(const std::string& name) const {
    const auto found = index_.find(name);
    return found == index_.end() ? nullptr : found->second;
  }

  Phase phase(const Node& node) const {
    const auto stored = stored_request(node);
    // Slurm goes on showing the reboot of a node that has come back INVAL.
    const bool goes_down = node.reboot_issued && (!node.invalid || has_reboot_seal(node.claims));
    if (goes_down || (reboot_timed_out(node) && stored)) return Phase::resetting;
    if (stored && stored->stage == Stage::failed) return Phase::failed;
    if (stored) return stored->stage == Stage::waiting ? Phase::waiting : Phase::asked;
    if (reserved_.contains(node.name)) return Phase::reserved;
    return node.reboot_requested ? Phase::pending : Phase::none;
  }

  bool waits(const std::string& name) const {
    const Node* node = find(name);
    return node != nullptr && (phase(*node) != Phase::none || record_of(*node));
  }

  std::vector<Job> jobs_on(const Names& nodes) const {
    std::vector<Job> found;
    for (const auto& node : nodes) {
      const auto jobs = jobs_.find(node);
      if (jobs == jobs_.end()) continue;
      for (Job job : jobs->second) {
        if (std::ranges::find(found, job.id, &Job::id) != found.end()) continue;
        std::erase_if(job.nodes, [&](const auto& name) { return !contains(nodes, name); });
        found.push_back(std::move(job));
      }
    }
    return found;
  }

  Json request(const std::string& name, const Tray& tray) const {
    const Node* node = find(name);
    if (node == nullptr || phase(*node) == Phase::none) return {};
    const bool resets_tray = tray.lends_adapter(name);
    return {{"host", name},
            {"phase", phase(*node)},
            {"since", node->reason.empty() ? WallTime{} : node->reason_time},
            {"jobs", jobs_on(resets_tray ? tray.nodes() : Names{name})}};
  }

  Json drain(const Node& node, const Tray& tray) const {
    const auto record = record_of(node);
    if (!record || record->text.empty()) return {};
    Json out{
        {"cause", name_of(record->cause)}, {"text", record->text}, {"since", node.reason_time}};
    const Claims& claims = claims_on(tray, node);
    if (command_in(*record) || claimed_record(node, claims)) {
      // A client may be switched off alone.
      const Claim* own = find_claim(claims, record->claim);
      const bool is_part = own != nullptr && !own->covers(tray.host) && tray.shares_adapter();
      out["jobs"] = jobs_on(is_part ? own->nodes : tray.nodes());
    }
    if (record->cause == Cause::service)
      out["safe_to_pull"] = out["jobs"].empty() && is_sealed_for_repair(tray);
    return out;
  }

  const Claims& claims_on(const Tray& tray, const Node& node) const {
    const Node* host = tray.shares_adapter() ? find(tray.host) : nullptr;
    return host != nullptr ? host->claims : node.claims;
  }

  bool is_sealed_for_repair(const Tray& tray) const {
    if (!tray.shares_adapter()) return true;
    const Node* host = find(tray.host);
    const auto has = [&](ClaimKind kind) {
      return std::ranges::any_of(host->claims, [&](auto& claim) {
        return claim.stage == ClaimStage::sealed && claim.kind == kind;
      });
    };
    return host != nullptr && has(ClaimKind::service) && !has(ClaimKind::guard);
  }

  SlurmView view_;
  NodeIndex index_;
  std::unordered_map<std::string, WallTime> reserved_;
  std::unordered_map<std::string, Ledger> rolls_;
  std::unordered_map<std::string, std::vector<Job>> jobs_;
};

void add_answer(Json& entry, const Answer& answer) {
  if (!answer.error.empty()) {
    entry["daemon_error"] = answer.error;
    return;
  }
  for (const auto& [key, value] : answer.reply.items()) {
    // Slurm was read just now, so its word on these is the fresher one.
    const bool from_slurm = key == "drain" || (key == "request" && !entry[key].is_null());
    if (!from_slurm && key != "version" && key != "node") entry[key] = value;
  }
}

}  // namespace

Json daemons_status(const Names& nodes) {
  const auto answers = ask_daemons(config().settings, nodes, {}, {{"op", "status"}});
  Json entries = Json::array();
  for (const auto& node : nodes) {
    Json& entry = entries.emplace_back(configured_entry(node));
    const Answer& answer = answers.at(node);
    add_answer(entry, answer);
    if (answer.error.empty()) entry["drain"] = answer.reply.at("drain");
  }
  return entries;
}

Json cluster_status(const Names& words, bool asks_every_daemon, std::string& slurm_error) {
  const Settings& settings = config().settings;
  split_selection(words);
  auto view = read_if_slurm_answers({.all_nodes = true, .reservations = true, .settings = true},
                                    slurm_error);
  if (!view) return daemons_status(select_without_slurm(words));
  ClusterReading reading(std::move(*view));
  const Names nodes = select_nodes(words, reading.view());
  reading.read_jobs(nodes);
  const bool asks = asks_every_daemon || nodes.size() <= max_asked_by_default;
  const auto answers =
      ask_daemons(settings, asks ? nodes : Names(), reading.view(), {{"op", "status"}});

  Json entries = Json::array();
  for (const auto& node : nodes) {
    Json& entry = entries.emplace_back(reading.entry(node));
    if (asks) add_answer(entry, answers.at(node));
  }
  return entries;
}

}  // namespace sharedio
