// The commands. A roll is the shipped `decide_roll`. guard, service and power are blocking code, so
// their loop is written anew, around the shipped `converge` and `advance`.
#include <algorithm>

#include "common/roll/ledger.h"
#include "tests/model/tray/world.h"

namespace sharedio::model {
namespace {

const SlurmQuery everything{
    .nodes = {"host", "client"}, .jobs = true, .reservations = true, .settings = true};

ClaimKind claim_kind(Kind kind) {
  return kind == Kind::guard     ? ClaimKind::guard
         : kind == Kind::service ? ClaimKind::service
                                 : ClaimKind::power;
}

std::string id_of(int place) { return "c" + std::to_string(place); }

Changes unshown(const Claim& claim, const Node& node) {
  const Claim* copy = find_claim(node.claims, claim.id);
  return copy == nullptr || copy->n < claim.n ? Changes{put_claims(node.name, {claim})} : Changes();
}

// ClaimRunner::plan
Changes holding(const Claim& claim, const SlurmView& view, WallTime now) {
  Changes changes = unshown(claim, view.nodes.front());
  const Claims claims = without_lapsed(merged(view.nodes.front().claims, {claim}), now);
  for (const auto& node : view.nodes)
    append(changes, converge(node, claimed_record(node, claims).value()));
  return based_on(view, std::move(changes));
}

// Wait::outlast_flash
bool has_flash(Claims claims, const Result& told) {
  for (const auto& [name, peer] : told.peers) claims = merged(claims, peer.claims.value());
  return std::ranges::any_of(
      claims, [](const Claim& claim) { return claim.kind == ClaimKind::guard && claim.sealed(); });
}

}  // namespace

Result World::deliver(State& state, const Claim& claim) {
  Result told;
  for (const int node : both) call(state, std::nullopt, node, {.claims = {claim}}, {}, told);
  return told;
}

void World::hold_tray(State& state, Owner& owner) {
  Command command = *owner.command;
  Claim& claim = command.claim;
  const WallTime now = wall(state.time);
  const Result told = deliver(state, claim);
  const SlurmView view = read(state, everything);
  const Node& shown = view.nodes.front();
  if (const Changes changes = holding(claim, view, now); !changes.empty()) {
    owner.writes.set(changes);
    return;
  }
  const Uptime uptime = std::chrono::seconds(state.time);
  const SlurmSettings& settings = view.settings.value();
  command.watch.observe(claim, shown, settings, uptime);
  const SealStep step =
      advance(claim, {.tray = tray,
                      .peers = told.peers,
                      .refused = told.refused,
                      .host = shown,
                      .empty = state.job == JobRun::none,
                      .saved = uptime >= command.watch.saved_at(),
                      .settled = state.controller_started == 0 ||
                                 now >= settings.controller_started + resume_timeout})
          .step;
  if (step == SealStep::seal || step == SealStep::unseal) {
    claim = moved(claim, step == SealStep::seal ? ClaimStage::sealed : ClaimStage::waiting, now);
    owner.writes.set(Changes{put_claims(tray.host, {claim})});
  } else if (step == SealStep::act &&
             (owner.kind == Kind::guard || !has_flash(shown.claims, told))) {
    owner.turn = Turn::acting;
    command.watch = {};
  }
  owner.command.set(command);
}

void World::roll_tray(State& state, Owner& owner, int place) {
  const RollRules rules{.id = id_of(place),
                        .key = id_of(place),
                        .backfill = false,
                        .lease = 3 * resume_timeout,
                        .resume_timeout = resume_timeout,
                        .link_wait_time = resume_timeout};
  const WallTime now = wall(state.time);
  SlurmView view = read(state, everything);
  // Its list, which no crash loses.
  const SlurmView first{.nodes = {{.name = name_of(host)}, {.name = name_of(client)}},
                        .reservations = view.reservations};
  foresee(view.reservations.value(), enrol(tray.nodes(), first, rules, wall(owner.began)));
  const auto facts = survey({tray}, view, rules);
  TrayMemory memory = *owner.roll;
  LinkReports links;
  const RollRound round{rules, links, now, Pace::full, claims_of_other_rolls(view, rules, now)};
  const Names asked = decide_roll(facts, {memory}, round).front().to_ask;
  for (const int node : both) {
    if (!contains(asked, name_of(node))) continue;
    LinkReport& report = links[name_of(node)];
    if (!state.machines.at(node).has_daemon || (state.is_cut_off && node == host))
      report.silent_for = 0s;
    report.gigabits = state.has_link(node) ? 100 : 0;
  }
  const auto moves = decide_roll(facts, {memory}, round);
  remember(moves.front(), now, memory);
  owner.roll.set(memory);
  owner.writes.set(moves.front().changes);
  if (!roll_is_over(moves)) return;
  const bool is_whole = memory.state == TrayState::done && moves.front().left_out.empty();
  owner.turn = is_whole ? Turn::rolled : Turn::done;
  owner.roll = {};
  if (memory.state != TrayState::failed) return;
  // An admin gives the tray up.
  owner.command.set(Command{.claim = memory.claim.value()});
  end_claim(state, place);
}

void World::run_command(State& state, int place) {
  const Turn turn = state.owners.at(place).turn;
  if (turn == Turn::due || turn >= Turn::rolled) return;
  State seen = state.as_seen();
  seen.owners.at(place) = state.owners.at(place);
  seen.is_unsaved = state.is_unsaved && turn == Turn::ending;
  const auto [step, is_new] = steps_.try_emplace(std::string(seen.bytes()));
  if (is_new) {
    take_step(seen, place);
    step->second = {seen.machines, seen.owners.at(place)};
  }
  std::tie(state.machines, state.owners.at(place)) = step->second;
}

void World::take_step(State& state, int place) {
  Owner& owner = state.owners.at(place);
  if (owner.turn == Turn::host_off) {
    // ClaimRunner::leave
    owner.writes.set(holding(owner.command->claim, read(state, everything), wall(state.time)));
  } else if (owner.turn == Turn::acting || owner.turn == Turn::client_off) {
    // ClaimRunner::renew, without the counting.
    const Claim& claim = owner.command->claim;
    if (claim.has_pulse()) owner.writes.set(unshown(claim, *state.nodes[host]));
  } else if (owner.turn == Turn::ending) {
    // give_back, which goes on until Slurm has saved the end.
    const Claim& claim = owner.command->claim;
    const Claim* shown = find_claim(state.nodes[host]->claims, claim.id);
    deliver(state, claim);
    if (shown != nullptr && shown->live()) {
      owner.writes.set(Changes{put_claims(tray.host, {claim})});
    } else if (!state.is_unsaved) {
      owner = {.kind = owner.kind, .turn = Turn::done};
    }
  } else if (owner.turn == Turn::holding && owner.kind == Kind::roll) {
    roll_tray(state, owner, place);
  } else if (owner.turn == Turn::holding) {
    if (owner.command->claim.n == 0) {
      const Claim claim{.kind = claim_kind(owner.kind), .id = id_of(place)};
      owner.command.set(Command{.claim = moved(claim, ClaimStage::waiting, wall(state.time))});
    }
    hold_tray(state, owner);
  }
}

void World::end_claim(State& state, int place) {
  Owner& owner = state.owners.at(place);
  const Claim ended = moved(owner.command->claim, ClaimStage::ended, wall(state.time));
  owner.command.set(Command{.claim = ended});
  owner.writes.set(Changes{put_claims(tray.host, {ended})});
  owner.turn = Turn::ending;
}

}  // namespace sharedio::model
