// Collecting the nodes' histories, from their daemons or from this node's own hardware.
#pragma once

#include <map>

#include "common/config/config.h"
#include "common/health/history.h"
#include "common/health/protection.h"

namespace sharedio {

// These commands serve any InfiniBand node, so a missing default file reads as an empty one.
Config config_or_none();

struct Gathered {
  std::vector<History> nodes;
  std::map<std::string, std::string> silent;  // Node and cause.
  Names dark;                                 // Those of them from which not even a refusal came.
  Briefs briefs;
};

Gathered ask_nodes(const Config& config, const Names& nodes, const SlurmView& view);
// Reads Slurm for the nodes that `words` select.
Gathered ask_selected(const Config& config, const Names& words);

// Throws if the daemon does not answer.
History ask_own_daemon();

// Adds the events that sharedioctld has from then on. Returns why it could not, or nothing. `cut`
// gets the nodes of which it has more.
std::string add_stored_events(const Config& config, std::vector<History>& nodes, WallTime since,
                              Names& cut);

// Brings `history` up to what the hardware shows now. Returns why the subnet manager could not be
// asked, or nothing.
std::string observe(History& history, const Config& config, const std::string& sysfs,
                    bool asks_manager);

// Logs each cause with its nodes. True if every node answered.
bool report_silent(const Gathered& gathered);

}  // namespace sharedio
