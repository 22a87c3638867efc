// Carries out the protocol's steps. It blocks, and decides nothing.
#pragma once

#include "common/config/config.h"
#include "common/protocol/round.h"

namespace sharedio {

Rules rules_for(const NodeConfig& config);

std::string new_claim_id();

struct Caller {
  std::string node;
  Settings settings;
  std::optional<Peer> peer;  // Nothing for the gate on the controller, which is no partner.
  SlurmView addresses;
};

// Failures come back in the result.
Result perform(const Look& look, const Caller& caller);
Result perform(const Write& write);
// Nodes that are switched off are also seen off.
Result perform(const Power& power, const Caller& caller);

// The first half of the looks of many hosts, by host, for the gate on the controller.
std::map<std::string, Result> call_peers_of(const std::map<std::string, Look>& looks,
                                            const Settings& settings, const SlurmView& addresses);

// Tells these nodes' daemons to read Slurm again. Those that miss it find out at their next poll.
// Returns what the others say of themselves.
std::map<std::string, Peer> hint(const Settings& settings, const Names& nodes,
                                 const SlurmView& view);

}  // namespace sharedio
