// A claim is anything that wants a tray empty. While it lives its nodes are drained, and while it
// is sealed no job may start on them. A tray's claims are stored in its host's Slurm Comment, in
// one bracket after the site's own text:
//
//   rack 12 [sio2 reboot:id=29f5334f,n=1,sealed,at=1798349000,boot=29f5334f]
//
// Nothing but an explicit update writes a Comment, so unlike a reason it survives a resume.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/core/text.h"
#include "common/core/time.h"

namespace sharedio {

// `unknown` is a kind of a later release. It seals the tray, and blocks whatever can be blocked.
enum class ClaimKind { reboot, guard, service, power, roll, unknown };
enum class ClaimStage { sealed, waiting, failed, ended };

// How the text of a start begins if the site's command has failed. Its stage stays `sealed`, since
// a failed claim has no lease.
inline constexpr const char* failed_start = "has failed to start: ";

struct Claim {
  ClaimKind kind = ClaimKind::reboot;
  std::string id;
  // Counts its changes. Copies of a claim lie in several places, and the highest wins.
  std::uint32_t n = 0;
  ClaimStage stage = ClaimStage::ended;
  WallTime at{};       // When it last changed.
  std::string boot;    // The tag of the host's boot that a reboot is to end, where that is known.
  bool local = false;  // A DOWN after that boot is not ours: it was typed on the host, say.
  WallTime until{};    // It lapses then, unless its command renews it.
  bool left = false;   // `power off` or power saving has switched it off, and has gone.
  // The clients that a reboot may have switched off, as bits in the tray's order.
  std::uint32_t off = 0;
  Names nodes;                // Those that it holds, if not the whole tray.
  std::vector<double> rates;  // The Gb/s that each of these had before, for the check.
  std::string text;           // What a reason or a message says after the node's name.

  // The rest is a roll's.
  std::string roll;        // Its key.
  std::uint32_t step = 0;  // Counts the steps that it has come to, repeats included.
  bool busy = false;       // That step may reset the adapter, and must not be cut short.
  // The task that the step runs, and for each of `nodes` the tag of the boot in which it may.
  std::string task;
  Names boots;
  std::chrono::seconds limit{};

  bool live() const { return stage != ClaimStage::ended; }
  bool sealed() const { return stage == ClaimStage::sealed || stage == ClaimStage::failed; }
  bool covers(std::string_view node) const { return nodes.empty() || contains(nodes, node); }
  bool holds(std::string_view node) const { return live() && covers(node); }
  double rate_of(std::string_view node) const;
  // From before a roll's first step until its tray has passed.
  bool is_in_steps() const { return step > 0 && sealed(); }
  bool runs_step() const { return busy && stage == ClaimStage::sealed; }
  // The roll has given up on a step that may still run.
  bool is_cut_off() const { return busy && stage == ClaimStage::failed; }
  // A reboot's claim on a host that is off, from whoever switches it on.
  bool is_start() const { return kind == ClaimKind::reboot && until != WallTime{}; }
  bool is_failed_start() const { return is_start() && text.starts_with(failed_start); }
  // Its command may reset the adapter at any moment, and renews the claim to show that it lives.
  bool has_pulse() const {
    return stage == ClaimStage::sealed && (kind == ClaimKind::guard || kind == ClaimKind::power) &&
           !left;
  }
  // `power off` has ended, and has failed on none of its nodes.
  bool is_seen_off() const { return left && stage == ClaimStage::sealed; }
  bool operator==(const Claim&) const = default;
};

// Ordered by id, and each id once.
using Claims = std::vector<Claim>;

// In `boots`, for a node that is not to run the task.
inline constexpr const char* no_boot = "_";

// An ended claim is kept this long, so that neither a stale copy nor a crash of slurmctld revives
// it.
inline constexpr std::chrono::seconds claim_linger = 60s;

const char* name_of(ClaimKind kind);
// The only way in which a stage changes.
Claim moved(Claim claim, ClaimStage stage, WallTime now);
const Claim* find_claim(const Claims& claims, std::string_view id);
bool is_ended(const Claims& claims, std::string_view id);
// A waiting reboot is stored in its host's record, and its end is all that there is of its claim.
inline bool is_requests_end(const Claim& claim) {
  return claim.kind == ClaimKind::reboot && claim.n == 1 && !claim.live();
}
// The first sealed claim on this node, or null.
const Claim* seal_on(const Claims& claims, std::string_view node);
// From `service start` on, sealed or not.
bool is_in_repair(const Claims& claims, std::string_view node);
// `power off` has switched it off, and it stays so until `power on`.
bool is_left_off(const Claims& claims, std::string_view node);

// Of two copies of one claim. Two that are as new as each other may still differ.
bool is_newer(const Claim& claim, const Claim& copy);
// Of each claim the newest copy. The order of merging never matters.
Claims merged(Claims claims, const Claims& more);
// Without the claims in `spent`, unless they have changed since.
Claims without(Claims claims, const Claims& spent);

Claims without_lapsed(Claims claims, WallTime now);

std::string format_claim(const Claim& claim);
std::optional<Claim> parse_claim(std::string_view word);

// In the place of a hold: we have given the node back unseen, so its next boot may be our doing.
inline constexpr std::string_view boot_note = "cycled";

struct Comment {
  std::string site;
  std::string hold;  // See hold.h.
  Claims claims;
  std::string ports;  // See link.h.
};
// With nothing of ours, the Comment is the site's text byte for byte.
std::string format_comment(const Comment& comment);
Comment parse_comment(std::string_view text);

}  // namespace sharedio
