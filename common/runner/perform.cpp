#include "common/runner/perform.h"

#include "common/os/parallel.h"
#include "common/os/pattern.h"
#include "common/partner/call.h"
#include "common/partner/signer.h"
#include "common/runner/off_watch.h"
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

void take_answer(Result& result, const std::string& node, const Answer& answer) {
  if (answer.refused) result.refused.push_back(node);
  // An answer that we cannot read is silence.
  attempt({}, [&](Result&) {
    if (answer.error.empty()) result.peers.emplace(node, answer.reply.at("peer").get<Peer>());
  });
}

Result call_peers(const Settings& settings, const Names& nodes, const SlurmView& view,
                  const Json& request) {
  Result result;
  for (const auto& [node, answer] : ask_daemons(settings, nodes, view, request)) {
    take_answer(result, node, answer);
  }
  return result;
}

Json request_in(const Look& look, const std::string& from, const std::optional<Peer>& peer) {
  const char* op = look.call == Call::prepare ? "prepare"
                   : look.call == Call::hint  ? "hint"
                                              : "peer";
  return {{"op", op}, {"from", from}, {"peer", peer}, {"claims", look.claims}};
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
    result = call_peers(caller.settings, look.peers, caller.addresses,
                        request_in(look, caller.node, caller.peer));
  }
  if (!look.query) return result;
  return attempt(std::move(result), [&](Result& into) { into.view = read_slurm(*look.query); });
}

std::map<std::string, Result> call_peers_of(const std::map<std::string, Look>& looks,
                                            const Settings& settings, const SlurmView& addresses) {
  Names peers;
  std::map<std::string, std::string> host_of;
  std::map<std::string, Result> results;
  for (const auto& [host, look] : looks) {
    results[host] = {};
    for (const auto& peer : look.peers) {
      peers.push_back(peer);
      host_of[peer] = host;
    }
  }
  const auto request_for = [&](const std::string& peer) {
    const std::string& host = host_of.at(peer);
    return request_in(looks.at(host), host, std::nullopt);
  };
  for (const auto& [peer, answer] : ask_each_daemon(settings, peers, addresses, request_for)) {
    take_answer(results.at(host_of.at(peer)), peer, answer);
  }
  return results;
}

Result perform(const Write& write) {
  return attempt({}, [&](Result&) { change_slurm(write.changes); });
}

Result perform(const Power& power, const Caller& caller) {
  const Settings& settings = caller.settings;
  Result commands;
  for (const auto& node : power.nodes) commands.switched[node] = "";
  in_parallel(power.nodes.size(), [&](std::size_t i) {
    const std::string& node = power.nodes[i];
    commands.switched.at(node) =
        attempt({}, [&](Result&) { switch_power(settings, {node}, power.on); }).error;
  });
  return attempt(std::move(commands), [&](Result& result) {
    for (const auto& [node, error] : result.switched) {
      if (!error.empty()) throw std::runtime_error(error);
    }
    const Names on = power.on ? Names()
                              : await_off(settings, power.nodes, caller.addresses,
                                          settings.command_timeout + settings.reset_wait_time,
                                          [](const std::string&) {});
    if (!on.empty()) result.error = on.front() + " still answers, though PowerOffCommand succeeded";
  });
}

std::map<std::string, Peer> hint(const Settings& settings, const Names& nodes,
                                 const SlurmView& view) {
  return call_peers(settings, nodes, view, {{"op", "hint"}}).peers;
}

}  // namespace sharedio
