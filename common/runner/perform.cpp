#include "common/runner/perform.h"

#include "common/os/pattern.h"
#include "common/partner/call.h"
#include "common/partner/signer.h"
#include "common/runner/peer_json.h"
#include "common/runner/site_command.h"
#include "common/slurm/slurm.h"

namespace sharedio {
namespace {

template <typename Action>
Result attempt(Result result, const Action& action) {
  try {
    action(result);
  } catch (const std::exception& error) {
    result.error = error.what();
  }
  return result;
}

Result call_peers(const Settings& settings, const Names& nodes, const SlurmView& view,
                  const Json& request) {
  Result result;
  for (const auto& [node, answer] : ask_daemons(settings, nodes, view, request)) {
    if (answer.refused) result.refused.push_back(node);
    // An answer that we cannot read is silence.
    attempt({}, [&, &node = node, &answer = answer](Result&) {
      if (answer.error.empty()) result.peers.emplace(node, answer.reply.at("peer").get<Peer>());
    });
  }
  return result;
}

}  // namespace

Rules rules_for(const NodeConfig& config) {
  const Settings& settings = config.settings;
  Rules rules{.node = config.node,
              .tray = config.tray,
              .ports = config.ports,
              .configured_nodes = config.configured_nodes,
              .link_stable_time = settings.link_stable_time,
              .adapter_wait_time = settings.adapter_wait_time,
              .asap_check_time = settings.asap_check_time,
              .backfill = settings.backfill};
  if (!settings.service_on_reason.empty()) {
    rules.is_hardware_reason = [pattern = settings.service_on_reason](const std::string& reason) {
      return pattern_matches(pattern, reason);
    };
  }
  return rules;
}

std::string new_claim_id() { return boot_tag(random_nonce()); }

Result perform(const Look& look, const Caller& caller) {
  Result result;
  if (!look.peers.empty()) {
    const char* op = look.call == Call::prepare ? "prepare"
                     : look.call == Call::hint  ? "hint"
                                                : "peer";
    result = call_peers(
        caller.settings, look.peers, caller.addresses,
        {{"op", op}, {"from", caller.node}, {"peer", caller.peer}, {"claims", look.claims}});
  }
  if (!look.query) return result;
  return attempt(std::move(result), [&](Result& into) { into.view = read_slurm(*look.query); });
}

Result perform(const Write& write) {
  return attempt({}, [&](Result&) { change_slurm(write.changes); });
}

Result perform(const Power& power, const Settings& settings) {
  return attempt({}, [&](Result&) { switch_power(settings, power.nodes, power.on); });
}

std::map<std::string, Peer> hint(const Settings& settings, const Names& nodes,
                                 const SlurmView& view) {
  return call_peers(settings, nodes, view, {{"op", "hint"}}).peers;
}

}  // namespace sharedio
