#include "common/watch/trouble.h"

#include <fmt/core.h>

#include <array>

#include "common/core/hold.h"
#include "common/core/hostlist.h"

namespace sharedio {
namespace {

using enum TroubleKind;

// Far more than a live command takes to renew its claim.
constexpr std::chrono::seconds longest_silence = 60s;

class Judge {
 public:
  Judge(const Tray& tray, const TroubleFacts& facts) : tray_(tray), facts_(facts) {
    for (const auto& name : tray.nodes()) {
      const auto found = facts.nodes.find(name);
      if (found == facts.nodes.end() || found->second->future) continue;
      const Node& node = *nodes_.emplace_back(found->second);
      changed_ = std::max(changed_, node.reason_time);
      for (const auto& claim : without_lapsed(node.claims, facts.now)) {
        changed_ = std::max(changed_, claim.at);
        if (claim.live()) claims_.push_back(claim);
      }
      note_jobs(node);
    }
  }

  std::optional<Trouble> worst() const {
    std::optional<Trouble> worst;
    const auto weigh = [&](std::optional<Trouble> trouble) {
      if (trouble && (!worst || trouble->kind > worst->kind)) worst = std::move(trouble);
    };
    for (const Node* node : nodes_) weigh(of_node(*node));
    for (const auto& claim : claims_) weigh(of_claim(claim));
    return worst;
  }

 private:
  void note_jobs(const Node& node) {
    const auto jobs = facts_.jobs.find(node.name);
    if (jobs == facts_.jobs.end()) {
      if (node.runs_jobs()) free_at_ = WallTime::max();
      return;
    }
    for (const auto& job : jobs->second)
      free_at_ = std::max(free_at_, job.end == WallTime{} ? WallTime::max() : job.end);
  }

  std::string command(const char* words) const {
    return fmt::format("sharedio {} {}", words, tray_.host);
  }

  // What ends a claim that has failed or is stuck.
  std::string give_up(bool is_outages) const {
    if (!is_outages) return command("cancel");
    // A repair or a power-off may be a colleague's, who has their hands in the tray.
    const bool is_others =
        is_in_repair(claims_, tray_.host) || std::ranges::any_of(claims_, &Claim::is_seen_off);
    return command(is_others ? "service end --keep-repair" : "service end");
  }

  // A client may be switched off alone.
  std::string subject_of(const Claim& claim) const {
    return claim.covers(tray_.host) ? tray_.host : compress_hostlist(claim.nodes);
  }

  Trouble wait_for_jobs(std::string what) const {
    return {waits, std::move(what), "", free_at_ == WallTime::max() ? WallTime{} : free_at_};
  }
  bool is_busy() const { return free_at_ > facts_.now - facts_.patience; }

  // `power on` has noted that since the nodes went off, and they may still be booting.
  bool is_being_switched_on(const Claim& power_off) const {
    return std::ranges::any_of(nodes_, [&](const Node* node) {
      const Record own = record_of(*node).value_or(Record());
      return own.claim == power_off.id && own.since >= power_off.at &&
             own.since + facts_.patience >= facts_.now;
    });
  }

  // A repair is out of our hands once its tray is empty.
  Trouble held_for(Cause cause, std::string what) const {
    if (free_at_ > facts_.now) return wait_for_jobs(std::move(what));
    if (std::ranges::any_of(claims_, &Claim::has_pulse)) return {waits, std::move(what)};
    if (cause == Cause::power) return {held, std::move(what), command("power on")};
    const auto off = std::ranges::find_if(claims_, &Claim::left);
    const std::string first =
        off != claims_.end() ? "sharedio power on " + subject_of(*off) + "; then " : "";
    return {held, std::move(what), first + command("service end")};
  }

  std::optional<Trouble> of_claim(const Claim& claim) const {
    // The node that needs the repair may be any.
    const std::string subject = subject_of(claim);
    const bool has_jobs =
        std::ranges::any_of(nodes_, [](auto* node) { return node->allocated || node->completing; });
    const char* tray = has_jobs ? "the tray still has jobs, and is then" : "the tray is";
    const std::string what =
        fmt::format("{}: {} {}", claim.is_start() ? "power" : name_of(claim.kind),
                    claim.kind == ClaimKind::service ? tray : subject,
                    claim.text.empty() ? "is sealed" : claim.text);
    const bool is_outages = is_outage(cause_of(claim.kind));
    if (claim.left && is_being_switched_on(claim)) return std::nullopt;
    if (claim.stage == ClaimStage::failed && claim.is_in_steps())
      return Trouble{failed, what, "see its roll in sharedio roll list"};
    if (claim.stage == ClaimStage::failed) return Trouble{failed, what, give_up(is_outages)};
    if (claim.is_failed_start())
      return Trouble{failed, what, "mend that; the next wake-up tries again"};
    if (claim.is_in_steps()) {
      if (claim.at + 3 * longest_silence >= facts_.now) return Trouble{waits, what};
      return Trouble{stuck, what + ", and nothing drives its roll", "see sharedio roll list"};
    }
    if (claim.has_pulse() && claim.at + longest_silence < facts_.now) {
      return Trouble{stuck, what + ", and its command has gone",
                     "make sure that it has ended; then " + give_up(true)};
    }
    if (claim.left) return Trouble{held, what, "sharedio power on " + subject};
    if (claim.kind == ClaimKind::service) return held_for(Cause::service, what);
    return claim.has_pulse() ? Trouble{waits, what} : wait_or_stuck(what);
  }

  Trouble wait_or_stuck(std::string what) const {
    if (is_busy()) return wait_for_jobs(std::move(what));
    const bool is_spoken_for = std::ranges::any_of(claims_, [](const Claim& claim) {
      return claim.has_pulse() || claim.left || claim.kind == ClaimKind::service;
    });
    if (is_spoken_for || changed_ + facts_.resume_timeout + facts_.patience >= facts_.now)
      return {waits, std::move(what)};
    return {stuck, std::move(what),
            fmt::format("see why with sharedio doctor {}; to give up: {}",
                        compress_hostlist(tray_.nodes()),
                        give_up(std::ranges::count(claims_, ClaimKind::power, &Claim::kind) > 0))};
  }

  std::optional<Trouble> of_record(const Node& node, const Record& own) const {
    const std::string what = text_of(node, own);
    if (own.cause == Cause::roll && std::ranges::any_of(claims_, &Claim::is_in_steps))
      return std::nullopt;
    // A second guard refuses, since the first one's command may still run.
    if (own.stage == Stage::failed && own.cause == Cause::guard)
      return Trouble{failed, what, "make sure that it has ended; then " + give_up(true)};
    if (own.stage == Stage::failed && own.off && !is_commands(own.cause))
      return Trouble{failed, what, "mend that, or switch it on by hand"};
    // A second `power cycle` would switch the nodes that run off again.
    if (own.stage == Stage::failed && contains(what, "failed to power on"))
      return Trouble{failed, what, "mend that; then sharedio power on " + node.name};
    // Only its text tells of a request that goes ahead by itself once its fault is mended.
    if (own.stage != Stage::failed && contains(what, "cannot reboot")) {
      return Trouble{
          failed, what,
          "mend that, and the reboot goes ahead; to give up: sharedio cancel " + node.name};
    }
    if (own.stage == Stage::failed) {
      const bool is_request = own.cause == Cause::request;
      return Trouble{
          failed, what,
          fmt::format("mend that, and run {} again; to give up: {}",
                      is_request ? "scontrol reboot " + node.name
                                 : std::string("the ") + name_of(own.cause) + " command",
                      is_request ? "sharedio cancel " + node.name : give_up(is_outage(own.cause)))};
    }
    if (own.cause == Cause::health) {
      return Trouble{
          link, what,
          fmt::format("sharedio doctor {0}; after the repair: sharedio clear {0}", node.name)};
    }
    if (own.cause == Cause::link) {
      const WallTime due = node.reason_time + facts_.patience;
      return due >= facts_.now
                 ? Trouble{waits, what, "", due}
                 : Trouble{link, what, "sharedio doctor " + compress_hostlist(tray_.nodes())};
    }
    if (own.cause == Cause::partner_fault) return Trouble{waits, what};
    if (own.cause == Cause::power && std::ranges::any_of(claims_, [&](const Claim& claim) {
          return claim.left && is_being_switched_on(claim);
        }))
      return Trouble{waits, what};
    // A claim says more of itself. 0.1.0 has none.
    if (is_outage(own.cause) && !claims_.empty()) return std::nullopt;
    if (own.cause == Cause::service || own.cause == Cause::power) return held_for(own.cause, what);
    Trouble trouble = wait_or_stuck(what);
    // There is nothing left to give up.
    if (trouble.kind == stuck && own.cause == Cause::released) {
      trouble.next = fmt::format(
          "if it is off: sharedio power on {0}; else see why with sharedio doctor {0}", node.name);
    }
    return trouble;
  }

  static std::string resume_of(const Names& nodes) {
    return fmt::format("scontrol update nodename={} state=resume", compress_hostlist(nodes));
  }

  static bool is_kept_out(const Node& node) {
    return (node.drained() || node.down) && !record_of(node) && !node.invalid &&
           !node.reboot_issued && !(node.reboot_requested && node.drain);
  }

  Trouble kept_out_by_others() const {
    Names names;
    Names causes;
    Names silent;
    for (const Node* node : nodes_) {
      if (!is_kept_out(*node)) continue;
      names.push_back(node->name);
      if (node->not_responding && !node->powered_down) silent.push_back(node->name);
      causes.push_back(fmt::format("{} is {}: {}", node->name, node->down ? "DOWN" : "drained",
                                   node->reason.empty() ? "Slurm shows no reason" : node->reason));
    }
    const std::string first =
        silent.empty() ? "to end that: "
                       : fmt::format("once Slurm hears from {}: ", compress_hostlist(silent));
    return {other, join(causes, "; "), first + resume_of(names)};
  }

  // A reset by hand is safe only while we hold the tray.
  Trouble late(const Node& node) const {
    const bool holds_clients =
        node.name == tray_.host && std::ranges::any_of(nodes_, [](auto* one) {
          return record_of(*one).value_or(Record()).cause == Cause::host_reset;
        });
    if (holds_clients || record_of(node) || !claims_.empty()) {
      return {failed, node.name + " is not back from its reboot in time",
              "reset it, or switch it off and run " + command("cancel")};
    }
    return {failed, node.name + " is DOWN, since its reboot took too long: " + node.reason,
            "once it runs: " + resume_of({node.name})};
  }

  // A client's daemon would long have replaced or undone that drain.
  bool is_dead_under(const Node& node, const Record& own) const {
    return own.cause == Cause::host_reset && node.down && node.not_responding &&
           !node.powered_down && !own.off && own.since + facts_.patience < facts_.now;
  }

  std::optional<Trouble> of_node(const Node& node) const {
    const std::string resume = resume_of({node.name});
    if (node.down && node.reason.starts_with("sharedio: host lost"))
      return Trouble{failed, node.name + " did not return from its reboot",
                     "once it runs: " + resume};
    const auto own = record_of(node);
    const bool is_held = own ? own->cause != Cause::released : node.reboot_requested && node.drain;
    if (node.invalid && !is_held)
      return Trouble{other, node.name + " is INVAL", advice_on_invalid(node.reboot_issued)};
    const bool is_out =
        std::ranges::any_of(claims_, [](auto& claim) { return is_outage(cause_of(claim.kind)); });
    if (reboot_timed_out(node) && !is_out && !(own && own->cycled)) return late(node);
    if (has_stale_reboot(node) && !node.not_responding && claims_.empty()) {
      const std::string first =
          node.down || node.drained()
              ? ""
              : fmt::format("scontrol update nodename={} state=drain reason=stale; then ",
                            node.name);
      return Trouble{other, node.name + " runs, and Slurm still shows its reboot as issued",
                     first + resume};
    }
    if (node.reboot_issued && !node.invalid)
      return Trouble{waits, node.name + " is rebooting", "",
                     node.reason_time + facts_.resume_timeout};
    if (own && !is_dead_under(node, *own)) return of_record(node, *own);
    if (!own && node.reboot_requested && node.drain)
      return wait_for_jobs(node.name + " is to reboot");
    if (is_kept_out(node)) return kept_out_by_others();
    if (!node.not_responding || node.powered_down || node.powering_up) return std::nullopt;
    // After an undrain Slurm wants it to register. If it does not, Slurm sets it DOWN.
    if (node.boot_time == WallTime{} && !node.down)
      return Trouble{waits, node.name + " has yet to report to Slurm"};
    return Trouble{other, node.name + " does not respond to Slurm",
                   "look at its BMC and its slurmd"};
  }

  const Tray& tray_;
  const TroubleFacts& facts_;
  std::vector<const Node*> nodes_;
  Claims claims_;       // The live ones.
  WallTime changed_{};  // When anything last happened to the tray.
  WallTime free_at_{};  // When its jobs must have ended.
};

}  // namespace

std::optional<Trouble> trouble_of(const Tray& tray, const TroubleFacts& facts) {
  return Judge(tray, facts).worst();
}

const char* name_of(TroubleKind kind) {
  constexpr std::array names{"waits", "other", "link", "held", "stuck", "failed"};
  return names.at(static_cast<std::size_t>(kind));
}

std::map<std::string, std::vector<Job>> jobs_by_node(const std::vector<Job>& jobs) {
  std::map<std::string, std::vector<Job>> found;
  for (const auto& job : jobs) {
    for (const auto& node : job.nodes) found[node].push_back(job);
  }
  return found;
}

}  // namespace sharedio
