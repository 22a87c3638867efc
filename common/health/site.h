// Slurm's settings, held against what our guarantees need.
#pragma once

#include <map>
#include <optional>

#include "common/core/site_config.h"
#include "common/health/finding.h"

namespace sharedio {

// By key in lower case. A setting that is not set is absent.
using SlurmKeys = std::map<std::string, std::string>;

// From the output of `scontrol show config`.
SlurmKeys parse_slurm_keys(std::string_view text);
std::string value_of(const SlurmKeys& keys, std::string_view key);

struct InstalledPlugin {
  std::string path;
  std::optional<unsigned> version;  // As SLURM_VERSION_NUMBER. Nothing if the file is missing.
};

struct Site {
  SlurmKeys keys;
  bool power_saving = false;
  bool munge_runs = true;
  std::optional<unsigned> version;  // Of the Slurm on this machine.
  std::string plugstack;            // The file that lists SPANK plugins.
  std::optional<InstalledPlugin> spank;
  bool spank_required = false;
  std::optional<InstalledPlugin> node_features;
};

// "slurm-wlm 22.05.8" as SLURM_VERSION_NUMBER.
std::optional<unsigned> parse_slurm_version(std::string_view text);

Findings examine_site(const Site& site, const Config& config);

}  // namespace sharedio
