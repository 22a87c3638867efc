#include "common/cli/outage/outage.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "common/cli/changing.h"
#include "common/cli/outage/pulse.h"
#include "common/cli/registry.h"
#include "common/core/drain.h"
#include "common/core/error.h"
#include "common/core/hostlist.h"
#include "common/core/occupancy.h"
#include "common/os/interrupt.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "common/partner/call.h"
#include "common/roll/roll_record.h"
#include "common/runner/perform.h"
#include "common/slurm/slurm.h"

namespace sharedio {
namespace {

constexpr Duration first_pause = 100ms;
constexpr Duration longest_pause = 2s;

bool has_work(const Node& node) { return node.allocated || node.completing; }

ClaimKind claim_for(Cause cause) {
  return cause == Cause::guard   ? ClaimKind::guard
         : cause == Cause::power ? ClaimKind::power
                                 : ClaimKind::service;
}

std::vector<Tray> shared_trays_of(const Names& nodes) {
  auto trays = config().trays_of(nodes);
  std::erase_if(trays, [](const Tray& tray) { return !tray.shares_adapter(); });
  return trays;
}

// A client that goes off alone resets no adapter.
std::vector<Tray> trays_with_host_in(const Names& nodes) {
  const std::set<std::string> among(nodes.begin(), nodes.end());
  auto trays = shared_trays_of(nodes);
  std::erase_if(trays, [&](const Tray& tray) { return !among.contains(tray.host); });
  return trays;
}

bool has_run_out(const OutageOptions& options, Uptime start) {
  const std::chrono::duration<double> waited = now().uptime - start;
  return options.timeout && waited.count() >= *options.timeout;
}

bool may_have_flash(const SlurmView& view, const Pulses& guards) {
  return std::ranges::any_of(view.nodes, [&](const Node& node) {
    return std::ranges::any_of(node.claims, [&](const Claim& claim) {
      return claim.kind == ClaimKind::guard && !guards.is_idle(claim);
    });
  });
}

// Some are still live at an interrupt or at the timeout.
Pulses await_guards(const Names& nodes, const OutageOptions& options, Uptime start) {
  for (bool first = true;; first = false) {
    Pulses guards = take_pulses(nodes, {ClaimKind::guard});
    if (guards.live.empty()) return guards;
    if (first) say("Waiting: a guard's command still runs on " + compress_hostlist(guards.live));
    if (interrupted() || has_run_out(options, start)) return guards;
  }
}

}  // namespace

void OutageOptions::add_to(Command& command) {
  command.add("--reason", reason, "Why, for sinfo -R (service start needs it)");
  command.add("--force", force, "Kill the jobs in the way, after listing them; needs --reason");
  command.add("--timeout", timeout, "Seconds to wait for the jobs (default: as long as it takes)");
  command.add("--dry-run", dry_run, "Say what would be done");
}

void OutageOptions::check() const {
  if (force && trim(reason).empty()) throw InputError("--force kills jobs, and needs --reason");
  if (!dry_run) require_enforce_mode();
}

Names whole_trays(const Names& nodes) { return nodes_of(config().trays_of(nodes)); }

std::string by_whom(const std::string& reason) {
  return fmt::format("by {}{}{}", user_name(), reason.empty() ? "" : ": ",
                     printable(without_slurms_marks(reason), max_reason));
}

std::string outage_text(Cause cause, const std::string& node, const std::string& state) {
  const char* headline = cause == Cause::guard   ? "guarded"
                         : cause == Cause::power ? "power"
                                                 : "repair";
  return fmt::format("{}: {} {}", state.starts_with("failed") ? "failed" : headline, node, state);
}

Outage::Outage(Names nodes, Cause cause, std::string text)
    : nodes_(std::move(nodes)), cause_(cause), text_(std::move(text)) {}

void Outage::drain_and_leave(bool dry_run) {
  unsealed_claim_ = new_claim_id();
  drain(read_slurm({.nodes = nodes_}), dry_run);
}

bool Outage::owns(const std::string& node, const Record& record) const {
  return record.cause == cause_ && record.text == outage_text(cause_, node, text_);
}

// Nothing if the node's record will do.
std::optional<Record> Outage::wanted(const Node& node) const {
  const WallTime time = now().wall;
  const Record record{.cause = cause_,
                      .text = outage_text(cause_, node.name, text_),
                      .cycled = true,
                      .claim = seals_ ? seals_->claim().id : unsealed_claim_,
                      .until = lease_ ? time + *lease_ : WallTime{}};
  const auto own = record_of(node);
  const auto present = own && own->cause != Cause::released ? outage_in(*own) : std::nullopt;
  if (present && node.drained()) {
    const bool ours = owns(node.name, *present);
    const bool fresh = lease_ ? present->until > time + *lease_ / 2 : present->until == WallTime{};
    const bool lapsed = present->until != WallTime{} && present->until <= time;
    if (!ours && present->cause == Cause::guard && cause_ != Cause::service && !lapsed) {
      throw std::runtime_error(
          fmt::format("{}. If that is over: sharedio service end {}", present->text, node.name));
    }
    // An earlier `power` has said how the node stands, which we do not know yet.
    const bool outranks_us = cause_ != Cause::service && !lapsed;
    const bool lacks_claim = present->claim.empty() && !record.claim.empty();
    if (ours ? fresh && !lacks_claim : outranks_us) return std::nullopt;
  }
  return begin_outage(node, record);
}

bool Outage::drain(const SlurmView& view, bool dry_run) const {
  if (view.nodes.size() != nodes_.size()) {
    const auto missing = std::ranges::find_if(nodes_, [&](auto& name) { return !view.find(name); });
    throw InputError(
        fmt::format("{} names {}, which is not a node in Slurm", config_path(), *missing));
  }
  Changes changes;
  bool complete = true;
  for (const auto& node : view.nodes) {
    const auto record = wanted(node);
    complete = complete && !record;
    // A drain now would requeue the job that the node boots for.
    if (record && !(node.powering_up && node.allocated))
      changes.push_back(put_record(node.name, *record));
  }
  apply_changes(changes, dry_run);
  if (!changes.empty() && !dry_run) hint(config().settings, nodes_, view);
  return complete;
}

// Those that answer. A silent node is held by its tray's seal, or else by its drain alone.
bool Outage::daemons_refuse_launches(const SlurmView& view) const {
  Names open;
  for (const auto& [node, answer] :
       ask_daemons(config().settings, nodes_, view, {{"op", "status"}})) {
    if (answer.error.empty() && answer.reply.at("ready") == true) open.push_back(node);
  }
  hint(config().settings, open, view);
  return open.empty();
}

bool Outage::hold_seals(const SlurmView& view, bool empty) {
  if (!seals_) return empty;
  const bool holds = seals_->hold(view, empty);
  Names lines;
  for (const auto& obstacle : seals_->obstacles()) lines.push_back("Waiting: " + obstacle);
  if (const Names& old = seals_->old_hosts(); !old.empty()) {
    lines.push_back(compress_hostlist(old) +
                    " runs sharediod 0.1.0, so its tray is not sealed. Resume none of its nodes.");
  }
  for (const auto& line : lines) {
    if (said_.insert(line).second) say(line);
  }
  return holds;
}

// A command that is run again must not add one claim after another.
void Outage::supersede_older_seals() const {
  if (!seals_ || !seals_->claim().sealed() || cause_ == Cause::guard) return;
  const Claim& own = seals_->claim();
  Names hosts;
  for (const auto& tray : trays_with_host_in(nodes_)) hosts.push_back(tray.host);
  unseal_trays(
      hosts,
      [&](const Claim& claim) {
        return claim.kind == own.kind && !claim.has_pulse() &&
               std::tie(claim.at, claim.id) < std::tie(own.at, own.id);
      },
      false);
}

void Outage::unseal() {
  if (seals_) seals_->end();
}

bool Outage::take_out(const OutageOptions& options) {
  if (!lease_ && !options.dry_run) {
    seals_.emplace(config().settings, trays_with_host_in(nodes_), claim_for(cause_), options.force);
  }
  const Uptime start = now().uptime;
  std::set<JobId> reported;
  // While the job that may run longest is there, no other need be read.
  std::optional<std::vector<JobId>> watched;
  bool refusing = false;
  Pulses guards;
  for (Duration pause = first_pause; !interrupted();) {
    const bool reads_jobs = !seals_ || !seals_->waits();
    const SlurmView view =
        read_slurm({.nodes = nodes_, .jobs = reads_jobs, .job_ids = watched, .settings = true});
    // Jobs count only as read after the drain.
    const bool drained = drain(view, options.dry_run);
    std::vector<Job> jobs = view.jobs.value_or(std::vector<Job>());
    if (watched && jobs.empty()) {
      watched.reset();
      continue;
    }
    const bool has_jobs = !jobs.empty();
    std::erase_if(jobs, [](const Job& job) { return job.nodes.empty(); });
    watched.reset();
    if (!jobs.empty() && !options.force)
      watched = std::vector{std::ranges::min(jobs, ends_later).id};
    std::erase_if(jobs, [&](const Job& job) { return reported.contains(job.id); });
    for (const auto& job : jobs) reported.insert(job.id);
    if (options.force) kill_jobs(jobs, options.dry_run);
    for (const auto& job : options.force ? std::vector<Job>() : jobs) {
      say((options.dry_run ? "Would wait for " : "Waiting for ") + describe(job));
    }
    if (options.dry_run) return false;

    const bool empty = drained && !has_jobs && std::ranges::none_of(view.nodes, has_work);
    const bool holds = hold_seals(view, empty);
    if (holds && refusing && reads_jobs) {
      // A tray must be neither pulled nor switched off in the middle of a flash.
      if (cause_ == Cause::guard || options.force || !may_have_flash(view, guards)) {
        supersede_older_seals();
        return true;
      }
      with_pulse(*this, [&] { guards = await_guards(nodes_, options, start); });
      if (!guards.live.empty()) break;
      refusing = false;
      continue;
    }
    refusing = empty && daemons_refuse_launches(view);
    const bool waits = seals_ && seals_->waits();
    if (refusing && !waits) continue;
    const bool is_held_up = has_jobs || (waits && !seals_->obstacles().empty());
    if (has_run_out(options, start) && is_held_up) break;
    pause_for((empty && !waits) || !drained ? first_pause : pause);
    pause = std::min(pause * 2, longest_pause);
  }
  return false;
}

Names unseal_trays(const Names& nodes, const std::function<bool(const Claim&)>& filter,
                   bool dry_run) {
  const auto trays = shared_trays_of(nodes);
  if (trays.empty()) return {};
  const SlurmView view = read_slurm({.nodes = nodes_of(trays)});
  const Changes changes = end_claims(gather_claims(config().settings, trays, view), filter);
  apply_changes(changes, dry_run);
  if (!changes.empty() && !dry_run) hint(config().settings, nodes_of(trays), view);
  Names hosts;
  for (const auto& change : changes) hosts.push_back(change.node);
  return whole_trays(hosts);
}

Names give_back(const Names& nodes, const RecordFilter& filter, bool untouched, bool dry_run) {
  const SlurmView view = read_slurm({.nodes = nodes});
  const auto awake =
      untouched && !dry_run ? hint(config().settings, nodes, view) : std::map<std::string, Peer>();
  Changes changes;
  Names given;
  std::set<std::pair<std::string, std::string>> ended;  // Hosts and claims.
  for (const auto& node : view.nodes) {
    const auto own = record_of(node);
    const auto outage = own ? outage_in(*own) : std::nullopt;
    if (!outage || !filter(node.name, *outage)) continue;
    given.push_back(node.name);
    // A daemon that misses the write below would put its record back, unless the claim has ended.
    const Tray tray = config().tray_of(node.name);
    const Node* host = tray.shares_adapter() ? view.find(tray.host) : nullptr;
    if (outage->cause == Cause::service && !outage->claim.empty() && host != nullptr &&
        !find_claim(host->claims, outage->claim) &&
        ended.emplace(tray.host, outage->claim).second) {
      const Claim claim{.kind = ClaimKind::service, .id = outage->claim};
      changes.push_back(put_claims(tray.host, {moved(claim, ClaimStage::ended, now().wall)}));
    }
    if (own->cause != Cause::request && untouched && !awake.contains(node.name)) {
      std::ranges::copy(undo_record(node, *outage), std::back_inserter(changes));
    } else {
      changes.push_back(put_record(node.name, end_outage(node.name, *own)));
    }
  }
  apply_changes(changes, dry_run);
  if (!dry_run) hint(config().settings, whole_trays(given), view);
  return given;
}

Names release_sleepers(const Names& nodes, bool dry_run) {
  const SlurmView view = read_slurm({.nodes = nodes});
  std::map<std::string, Changes> undoings;
  Names asleep;
  for (const auto& node : view.nodes) {
    const auto own = record_of(node);
    if (!node.powered_down || node.allocated || !own || own->cause != Cause::released || own->off)
      continue;
    asleep.push_back(node.name);
    undoings[node.name] = undo_record(node, *own);
  }
  // A host that was left running for its client does it itself.
  const auto awake = hint(config().settings, asleep, view);
  std::erase_if(asleep, [&](const auto& node) { return awake.contains(node); });
  Changes changes;
  for (const auto& node : asleep) std::ranges::copy(undoings.at(node), std::back_inserter(changes));
  apply_changes(changes, dry_run);
  return asleep;
}

bool await_return(const Names& given, const Names& unsealed, Duration limit) {
  std::set<std::string> awaited(given.begin(), given.end());
  awaited.insert(unsealed.begin(), unsealed.end());
  const Uptime give_up = now().uptime + limit;
  for (Duration pause = first_pause; !awaited.empty();
       pause = std::min(pause * 2, longest_pause / 2)) {
    Names lines;
    for (const auto& node : read_slurm({.nodes = {awaited.begin(), awaited.end()}}).nodes) {
      const auto own = record_of(node);
      if (own && (own->cause == Cause::released || own->cause == Cause::link)) {
        lines.push_back(
            fmt::format("{} is not back yet, and will return by itself: {}", node.name, own->text));
      } else if (own) {
        say(fmt::format("{} stays drained: {}", node.name, own->text));
        awaited.erase(node.name);
      }
    }
    if (lines.empty()) break;
    if (now().uptime >= give_up || interrupted()) {
      for (const auto& line : lines) say(line);
      return false;
    }
    pause_for(pause);
  }
  if (!awaited.empty())
    say("Released " + compress_hostlist({awaited.begin(), awaited.end()}) + ".");
  return true;
}

bool despite_crashes(const std::function<bool()>& release) {
  for (;;) {
    const WallTime began = now().wall;
    const bool result = release();
    if (interrupted() ||
        read_slurm({.settings = true}).settings.value().controller_started <= began)
      return result;
  }
}

}  // namespace sharedio
