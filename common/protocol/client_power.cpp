#include "common/protocol/client_power.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/protocol/request.h"

namespace sharedio {
namespace {

enum class Supply { on, off, unknown };

// A client that is off is not ours to switch on. Silence alone proves nothing, but an admin may
// have cut the power of one that is DOWN or in a repair. Slurm's next ping then tells.
Supply supply_of(const Node& client, const Facts& facts, const Memory& memory) {
  if (client.powered_down || client.powering_up || client.future) return Supply::off;
  if (facts.peer(client.name) != nullptr || client.reboot_issued) return Supply::on;
  if (is_left_off(memory.claims, client.name)) return Supply::off;
  if (!client.down && !is_in_repair(memory.claims, client.name)) return Supply::on;
  if (client.not_responding) return Supply::off;
  return contains(facts.refused, client.name) ? Supply::on : Supply::unknown;
}

// The reboot that has switched the client off, until a minute after its end. Or null.
const Claim* recent_switch(const std::string& client, const Facts& facts, const Memory& memory) {
  const auto found = std::ranges::find_if(memory.claims, [&](const Claim& claim) {
    return (claim.sealed() || facts.now.wall < claim.at + claim_linger) &&
           contains(switched_off(claim, facts.rules), client);
  });
  return found != memory.claims.end() ? &*found : nullptr;
}

// Somebody may be at work on it. So only a reboot within the repair gives it power before the end.
bool is_in_others_hands(const std::string& client, const Claim* reboot, const Claims& claims) {
  return is_left_off(claims, client) || std::ranges::any_of(claims, [&](const Claim& claim) {
           return is_in_repair({claim}, client) && (reboot == nullptr || reboot->at < claim.at);
         });
}

Record without_debt(const Node& client, Record record) {
  if (record.text.empty() || record.stage == Stage::failed) record = released(client, record);
  record.off = false;
  return record;
}

// The mark in a client's reason may have been replaced, or the client was still shutting down when
// we switched it on. So a minute later, each that has not booted gets its power once more.
Decision power_stragglers(const Facts& facts, Memory& memory) {
  for (auto& claim : memory.claims) {
    if (claim.off == 0 || claim.sealed() || facts.now.wall < claim.at + claim_linger) continue;
    Names dark = switched_off(claim, facts.rules);
    std::erase_if(dark, [&](const auto& name) {
      const Node* client = facts.view.find(name);
      const auto record = client != nullptr ? record_of(*client) : std::nullopt;
      return client == nullptr || client->boot_time >= claim.at || client->powered_down ||
             is_in_repair(memory.claims, name) ||
             (record && (record->cause == Cause::service || record->cause == Cause::power));
    });
    claim.off = 0;
    ++claim.n;
    return dark.empty() ? Step(Look{}) : Power{.nodes = dark, .on = true};
  }
  return std::nullopt;
}

}  // namespace

Names switched_off(const Claim& claim, const Rules& rules) {
  Names clients;
  for (std::uint32_t bit = 1; const auto& name : rules.dependants()) {
    if ((claim.off & bit) != 0) clients.push_back(name);
    bit <<= 1;
  }
  return clients;
}

std::string doubt_about_power(const Facts& facts, const Memory& memory) {
  if (facts.rules.tray.policy != ClientPolicy::power_off) return "";
  const Names ours = switched_off(own_claim(memory), facts.rules);
  for (const auto& name : facts.rules.dependants()) {
    if (!contains(ours, name) &&
        supply_of(*facts.view.find(name), facts, memory) == Supply::unknown)
      return name + " is silent, and Slurm has yet to tell whether it is off";
  }
  return "";
}

bool note_clients_to_switch(const Facts& facts, Memory& memory) {
  if (facts.rules.tray.policy != ClientPolicy::power_off) return false;
  Claim claim = own_claim(memory);
  const std::uint32_t before = claim.off;
  for (std::uint32_t bit = 1; const auto& name : facts.rules.dependants()) {
    const Node& client = *facts.view.find(name);
    const auto present = record_of(client);
    if (supply_of(client, facts, memory) == Supply::on || (present && present->off))
      claim.off |= bit;
    bit <<= 1;
  }
  if (claim.off == before) return false;
  memory.claims = merged(std::move(memory.claims), {moved(claim, claim.stage, facts.now.wall)});
  return true;
}

Decision power_clients_off(const Facts& facts, const Memory& memory) {
  const Names clients = switched_off(own_claim(memory), facts.rules);
  Changes marks;
  for (const auto& name : clients) {
    const Node& client = *facts.view.find(name);
    const auto own = record_of(client);
    if (own && own->off) continue;
    Record record = own && !own->text.empty()
                        ? *own
                        : on_top_of(client, host_reset_record(facts.rules.node, name));
    record.off = record.cycled = true;
    marks.push_back(put_record(client, record));
  }
  if (!marks.empty()) return Write{marks};
  if (clients.empty() || memory.request.clients_off) return std::nullopt;
  return Power{.nodes = clients, .on = false};
}

Decision power_clients_on(const Facts& facts, Memory& memory) {
  Names dark;
  for (const auto& name : facts.rules.dependants()) {
    const Node* client = facts.view.find(name);
    const auto record = client != nullptr ? record_of(*client) : std::nullopt;
    if (!record || !record->off) continue;
    const Claim* reboot = recent_switch(name, facts, memory);
    if (is_in_others_hands(name, reboot, memory.claims)) continue;
    // Power saving has taken it for its own meanwhile, and wakes it when it is needed. Or it runs,
    // so long after our command that it is not on its way off.
    if (client->powered_down || (reboot == nullptr && facts.peer(name) != nullptr))
      return Write{{put_record(*client, without_debt(*client, *record))}};
    dark.push_back(name);
  }
  if (!facts.may_power_on) return std::nullopt;
  return dark.empty() ? power_stragglers(facts, memory) : Power{.nodes = dark, .on = true};
}

Changes note_power(const Node& client, WallTime now) {
  const auto own = record_of(client);
  if (!own || !own->off) return expect_boot(client, now);
  Record record = without_debt(client, *own);
  record.since = now;
  return {put_record(client, record)};
}

// Once only, since the error's text may differ with each try.
Changes note_no_power(const Node& client, const std::string& error) {
  auto record = record_of(client);
  if (!record || !record->off || record->stage == Stage::failed ||
      (record->cause != Cause::host_reset && record->cause != Cause::released))
    return {};
  record->stage = Stage::failed;
  record->text = fmt::format("failed: {} may be off, and its host keeps trying to switch it on: {}",
                             client.name, error);
  return {put_record(client, *record)};
}

}  // namespace sharedio
