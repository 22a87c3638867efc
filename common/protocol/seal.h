// Why no job dies. A claim's owner writes the seal, and then reads the jobs. Slurm allocates a job,
// and then its prolog reads the seal. So one of the two sees the other, whoever resumes a node and
// whichever daemon is dead. `advance` is the owner's half, and `may_launch` the prolog's.
#pragma once

#include <string>

#include "common/core/claim.h"
#include "common/core/tray.h"
#include "common/protocol/steps.h"

namespace sharedio {

// The controller writes its state at most 5 s after a change.
inline constexpr std::chrono::seconds state_save_delay = 7s;

// Whether this word from a host has every claim that may act. It does not come from a daemon that
// has yet to read Slurm, nor from 0.1.0.
inline bool vouches(const Peer* host) { return host != nullptr && host->claims && host->informed; }

// The newest copy of each claim, less the reboots that have happened. `word` is the host daemon's
// answer and `host` is Slurm's record, each null if it could not be had.
Claims claims_in_force(const Claims& copy, const Peer* word, const Node* host);

// The commands' claims in a client's own Comment. They are from before sharedio.conf made it a
// client, and count for its tray.
Claims strays_on(const Node& node, const Tray& tray);

bool has_reboot_seal(const Claims& claims);
// The sealed claim that must end before `claim` may act, or null.
const Claim* blocker_of(const Claim& claim, const Claims& claims);
// "n002 is guarded", "n002 is rebooting"
std::string describe_claim(const Claim& claim, const std::string& host);
// What the reboot of a node that resets no other's adapter has to wait for: a guard or a step,
// which may be at work on it. Empty if nothing.
std::string obstacle_to_reboot(const Claims& claims, const std::string& host);

// Tells when Slurm has shown a claim for long enough that a crash of slurmctld cannot lose it.
class SaveWatch {
 public:
  void observe(const Claim& claim, const Node& host, const SlurmSettings& settings, Uptime now);
  Uptime saved_at() const { return saved_at_; }
  bool operator==(const SaveWatch&) const = default;

 private:
  std::uint32_t n_ = 0;
  WallTime controller_started_{};
  Uptime saved_at_ = never;
};

// The owner calls the tray's daemons with its claim, and then reads Slurm.
struct SealFacts {
  const Tray& tray;
  const std::map<std::string, Peer>& peers;  // Those that answered. The host's own is among them.
  const Names& refused;                      // Nodes on which no daemon listens.
  const Node& host;
  bool empty = false;
  bool saved = false;
  // slurmctld has run for ResumeTimeout, so a reboot whose seal it lost in a crash is over.
  bool settled = false;
};

enum class SealStep {
  wait,    // Read again later.
  seal,    // Move the claim to `sealed`, and write it.
  unseal,  // Move it out of `sealed`, and write it. It may be sealed again.
  write,   // Slurm shows an older copy.
  tell,    // Call the daemons and read again, until they have stored it or Slurm has saved it.
  act,
};

struct Next {
  SealStep step = SealStep::wait;
  std::string why;
};

Next advance(const Claim& claim, const SealFacts& facts);

struct Verdict {
  bool ready = true;
  std::string why_not;
  // The host reboots, so the link will be back within ResumeTimeout.
  bool awaits_host = false;
  bool unsure = false;  // There was nobody to ask.
};

Verdict hold_for_reboot(const Tray& tray, const std::string& node);

// Whether the claims let a job start on `node`. Its own link is to be looked at afterwards.
Verdict may_launch(const Claims& claims, const Tray& tray, const std::string& node);
// The same from a prolog's sources. Slurm is read, for `host`, only if `word` does not vouch.
Verdict may_launch(const Claims& copy, const Peer* word, const Node* host, const Tray& tray,
                   const std::string& node);
// For a client that has not heard from its host since it booted, and so has lost its copy of a
// seal. A crash of the controller may have lost the other.
Verdict may_launch_without_copy(const Node& host, const SlurmSettings& settings, Now now);

}  // namespace sharedio
