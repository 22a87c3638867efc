#include "common/runner/claim_runner.h"

#include <algorithm>

#include "common/core/drain.h"
#include "common/core/error.h"
#include "common/os/machine.h"
#include "common/runner/patience.h"
#include "common/runner/perform.h"
#include "common/slurm/slurm.h"

namespace sharedio {
namespace {

// A guard that is killed while it waits leaves a drain for no longer than this.
constexpr std::chrono::seconds guard_lease = 60s;

}  // namespace

ClaimRunner::ClaimRunner(const Config& config, const Names& nodes, ClaimKind kind, std::string text,
                         bool force)
    : settings_(config.settings),
      trays_(adapter_groups(config.trays_of(nodes), nodes)),
      nodes_(nodes.begin(), nodes.end()),
      force_(force),
      text_(text),
      claim_{.kind = kind, .id = new_claim_id(), .text = std::move(text)} {}

Claim ClaimRunner::claim_on(const Tray& tray) const {
  Claim claim = claim_;
  claim.nodes = tray.nodes();
  if (std::erase_if(claim.nodes, [&](const auto& node) { return !nodes_.contains(node); }) == 0)
    claim.nodes.clear();
  for (const auto& node : rates_.empty() ? Names() : tray.nodes())
    claim.rates.push_back(rates_.contains(node) ? rates_.at(node) : 0);
  if (claim.live() && failures_.contains(tray.host))
    std::tie(claim.stage, claim.text) = std::pair(ClaimStage::failed, failures_.at(tray.host));
  return claim;
}

void ClaimRunner::call_daemons(Call call) {
  TrayClaims claims;
  for (const auto& tray : trays_) {
    if (claim_.n > 0) claims[tray.host] = {claim_on(tray)};
  }
  sealer_.call(settings_, trays_, claims, call, addresses_);
}

Names ClaimRunner::old_hosts() const {
  Names hosts;
  for (const auto& tray : trays_) {
    if (tray.shares_adapter() && sealer_.is_old(tray.host)) hosts.push_back(tray.host);
  }
  return hosts;
}

// Somebody else may have ended the claim.
void ClaimRunner::take_in(const NodeIndex& nodes) {
  for (const auto& name : nodes_to_read()) {
    if (!nodes.contains(name))
      throw InputError(name + " is in sharedio.conf, but is not a node in Slurm");
  }
  for (const auto& tray : trays_) {
    const Claim* shown = find_claim(nodes.at(tray.host)->claims, claim_.id);
    if (shown == nullptr || shown->live() || shown->n < claim_.n) continue;
    claim_.n = shown->n;
    claim_.stage = shown->stage;
  }
}

Names ClaimRunner::withdrawn_on(const SlurmView& view) const {
  Names hosts;
  for (const auto& node : view.nodes) {
    // A second `service start` ends it too, and leaves its own.
    if (claim_.kind == ClaimKind::service && is_ended(node.claims, claim_.id) &&
        !is_in_repair(node.claims, node.name))
      hosts.push_back(node.name);
  }
  return hosts;
}

bool ClaimRunner::is_shown(const NodeIndex& nodes) const {
  return std::ranges::all_of(trays_, [&](const Tray& tray) {
    const Claim* shown = find_claim(nodes.at(tray.host)->claims, claim_.id);
    return shown != nullptr && shown->n >= claim_.n;
  });
}

void ClaimRunner::move_to(ClaimStage stage) {
  claim_ = moved(claim_, stage, now().wall);
  const bool lapses = stage == ClaimStage::waiting && claim_.kind == ClaimKind::guard;
  claim_.until = lapses ? claim_.at + guard_lease : WallTime{};
  as_moved_ = claim_;
}

void ClaimRunner::write_claim() {
  Changes changes;
  for (const auto& tray : trays_) changes.push_back(put_claims(tray.host, {claim_on(tray)}));
  change_slurm(changes);
}

Changes ClaimRunner::drain(const Node& node, const Claims& claims) const {
  Record wanted = claimed_record(node, claims).value();
  auto own = record_of(node);
  if (!own) return converge(node, wanted);
  const auto command = command_in(*own);
  // Only a service replaces the record of a command of 0.1.0, which is all that such a command has.
  if (command && command->claim.empty() && is_outage(command->cause) &&
      claim_.kind != ClaimKind::service && !owns({.text = command->text})) {
    return node.drained() ? Changes() : converge(node, *command);
  }
  if (own->cause != Cause::request || !sealer_.is_old(node.name)) return converge(node, wanted);
  // 0.1.0 has to find it beneath its request.
  wanted.earlier = beneath(*own);
  own->earlier = {.reason = format_record(wanted), .drain = true};
  own->next = NextState::none;
  return show_record(node, *own);
}

Changes ClaimRunner::plan(const SlurmView& view) {
  const NodeIndex nodes = index_nodes(view);
  take_in(nodes);
  for (const auto& tray : claim_.n == 0 ? trays_ : std::vector<Tray>()) {
    for (const auto& claim : nodes.at(tray.host)->claims) older_.insert(claim.id);
  }
  const WallTime time = now().wall;
  if (!claim_.live() || (claim_.until != WallTime{} && claim_.until < time + guard_lease / 2))
    move_to(ClaimStage::waiting);
  Changes changes;
  for (const auto& tray : trays_) {
    const Claims& shown = nodes.at(tray.host)->claims;
    const Claim* copy = find_claim(shown, claim_.id);
    if (copy == nullptr || copy->n < as_moved_.n)
      changes.push_back(put_claims(tray.host, {claim_on(tray)}));
    const Claims claims = without_lapsed(merged(shown, {claim_on(tray)}), time);
    for (const auto& name : tray.nodes()) {
      if (nodes_.contains(name)) append(changes, drain(*nodes.at(name), claims));
    }
  }
  return changes;
}

bool ClaimRunner::hold(const SlurmView& view) {
  addresses_.nodes = view.nodes;
  if (sealer_.answers().empty()) call_daemons(Call::status);
  const Changes changes = based_on(view, plan(view));
  change_slurm(changes);
  if (!changes.empty()) call_daemons(Call::hint);
  return std::ranges::all_of(view.nodes, [&](const Node& node) {
    return !nodes_.contains(node.name) || (node.drained() && record_of(node));
  });
}

bool ClaimRunner::seal(const SlurmView& view, bool empty) {
  const NodeIndex nodes = index_nodes(view);
  std::set<SealStep> steps;
  obstacles_.clear();
  for (const auto& tray : trays_) {
    // Where no adapter of another node is at stake, a silent daemon is no cause to wait.
    const Next next = sealer_.next(
        as_moved_, tray,
        {.host = *nodes.at(tray.host),
         .settings = view.settings.value(),
         .empty = empty,
         .needs_hosts_word = !force_ && tray.shares_adapter() && nodes_.contains(tray.host)});
    steps.insert(next.step);
    if (!next.why.empty()) obstacles_.push_back(next.why);
  }

  // After a silence, others may have taken us for dead, and the next reading shows what they did.
  const bool was_silent =
      claim_.has_pulse() && std::ranges::any_of(trays_, [&](const Tray& tray) {
        const Claim* shown = find_claim(nodes.at(tray.host)->claims, claim_.id);
        return shown == nullptr || now().wall >= shown->at + pulse_patience - pulse_interval;
      });
  const bool acts = steps == std::set{SealStep::act} && !was_silent;
  // The trays are sealed together, or none is.
  const bool seals = steps == std::set{SealStep::seal};
  const bool unseals = steps.contains(SealStep::unseal);
  const bool beats = claim_.has_pulse() && now().wall >= claim_.at + pulse_interval;
  waits_ = empty && !acts && !seals;
  if (seals || unseals) {
    move_to(seals ? ClaimStage::sealed : ClaimStage::waiting);
  } else if (beats) {
    claim_ = moved(claim_, ClaimStage::sealed, now().wall);
  }
  if (seals || unseals || beats) write_claim();
  if (std::exchange(may_act_, acts) || (!acts && (empty || unseals))) call_daemons(Call::status);
  return acts;
}

bool ClaimRunner::renew() {
  // A service has none, nor has `power off --force` if it has begun without Slurm.
  if (!claim_.has_pulse()) return true;
  bool gets_through = false;
  try {
    const SlurmView view = read_slurm({.nodes = nodes_to_read()});
    const NodeIndex nodes = index_nodes(view);
    take_in(nodes);
    if (!claim_.sealed()) return false;
    const bool was_shown = is_shown(nodes);
    claim_ = moved(claim_, claim_.stage, now().wall);
    write_claim();
    gets_through = was_shown;
  } catch (const std::exception&) {
    claim_ = moved(claim_, claim_.stage, now().wall);
  }
  // Slurm does not answer us, or another's writes overwrite ours, and others would take us for
  // dead. The hosts' daemons pass this on.
  if (!gets_through) call_daemons(Call::status);
  return true;
}

// `power off --force` may have acted while Slurm was away, and so without a seal.
void ClaimRunner::leave(std::string text, std::map<std::string, std::string> failures) {
  failures_ = std::move(failures);
  if (claim_.n == 0) move_to(ClaimStage::sealed);
  claim_.left = true;
  stay(std::move(text));
}

void ClaimRunner::fail(std::string text) {
  if (claim_.live()) claim_.stage = ClaimStage::failed;
  stay(std::move(text));
}

void ClaimRunner::stay(std::string text) {
  claim_.text = std::move(text);
  until_written([&] {
    const SlurmView view = read_slurm({.nodes = nodes_to_read()});
    take_in(index_nodes(view));
    if (!claim_.live()) return;
    move_to(claim_.stage);
    hold(view);
  });
}

void ClaimRunner::end() {
  if (claim_.n == 0) return;
  move_to(ClaimStage::ended);
  // If Slurm fails now, the hosts write it later.
  call_daemons(Call::hint);
  write_claim();
}

std::set<std::string> ClaimRunner::supersede(const SlurmView& view) const {
  std::set<std::string> texts;
  const NodeIndex nodes = index_nodes(view);
  Changes changes;
  Names hosts;
  for (const auto& tray : trays_) {
    const Claim own = claim_on(tray);
    for (const auto& claim : nodes.at(tray.host)->claims) {
      if (older_.contains(claim.id) && claim.kind == own.kind && claim.kind != ClaimKind::guard &&
          claim.live() && !claim.has_pulse() && (own.sealed() || !claim.sealed()) &&
          (own.nodes.empty() || own.nodes == claim.nodes)) {
        changes.push_back(put_claims(tray.host, {moved(claim, ClaimStage::ended, now().wall)}));
        std::ranges::copy(tray.nodes(), std::back_inserter(hosts));
        texts.insert(claim.text);
      }
    }
  }
  change_slurm(changes);
  hint(settings_, hosts, view);
  return texts;
}

}  // namespace sharedio
