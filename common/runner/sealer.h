// The owner's half of the seal, for the programs that may block: the commands and power saving. It
// calls the trays' daemons with the claim, and has `advance` judge the reading of Slurm that
// follows.
#pragma once

#include "common/protocol/seal.h"
#include "common/runner/tray_claims.h"

namespace sharedio {

class Sealer {
 public:
  void call(const Settings& settings, const std::vector<Tray>& trays, const TrayClaims& claims,
            Call call, const SlurmView& addresses);
  // Those of the last call, by host. Empty before the first.
  const std::map<std::string, Result>& answers() const { return answers_; }
  // The reading, with the claims that the daemons have stored and Slurm may have lost.
  SlurmView with_stored_claims(SlurmView view) const;
  // It runs 0.1.0, which knows no claims.
  bool is_old(const std::string& host) const;

  struct Reading {
    const Node& host;
    const SlurmSettings& settings;
    bool empty = false;
    bool needs_hosts_word = true;  // Otherwise its daemon is taken to be gone if it is silent.
  };
  Next next(const Claim& claim, const Tray& tray, const Reading& reading);

 private:
  std::map<std::string, Result> answers_;
  std::map<std::string, SaveWatch> watches_;
  std::map<std::string, Claims> stored_;  // By host, as its daemon last said.
};

}  // namespace sharedio
