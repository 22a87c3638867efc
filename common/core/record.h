// What we store in a node's Slurm reason: a sentence for people, then a tail for us.
//
//   sharedio: reboot due: n002 waits, since n001 is busy; fw [sio1 request next=down was=2]
//
// The sentence starts with a headline of up to 10 letters, which is all that plain `sinfo -R` shows
// of it. The reason that it replaced stands before the tail, whose `was` gives its length.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/core/slurm_facts.h"

namespace sharedio {

enum class Cause {
  request,        // This node's reboot waits.
  host_reset,     // A client, for its host's reboot.
  link,           // The link is lost.
  health,         // The link flaps or errs.
  partner_fault,  // Another node of the tray is drained for hardware.
  service,        // Until `sharedio service end`.
  guard,          // For a command that resets the adapter.
  power,          // Until `sharedio power on`.
  roll,           // For `sharedio reboot`.
  released,       // The cause is gone: the node's daemon undoes the drain once the link is good.
};

enum class Stage { waiting, asked, resetting, failed };

// The node as we found it.
struct Earlier {
  std::string reason;
  bool drain = false;
  bool fail = false;
  bool down = false;

  bool operator==(const Earlier&) const = default;
};

struct Record {
  Cause cause = Cause::released;
  std::string text;
  Earlier earlier;

  Stage stage = Stage::waiting;
  NextState next = NextState::none;
  std::string boot;  // The tag of the boot that a request is to end.
  WallTime
      since{};    // When it was made, if that boot is not known. Or when we switched the node on.
  JobId job = 0;  // The job that triggered the request.
  bool spans = false;  // That job also wants a client.

  std::string port;     // The port that was lost.
  bool off = false;     // We powered the node off, and owe it power.
  bool cycled = false;  // We had it rebooted, so a DOWN that follows is ours too.
  bool forget =
      false;  // An admin has cancelled. With `port`, stop expecting the ports that are gone.
  std::string claim;  // The id of its claim or request. 0.1.0 wrote none.
  WallTime until{};   // The drain lapses then, unless its command renews it.

  bool operator==(const Record&) const = default;
};

const char* name_of(Cause cause);
const char* name_of(Stage stage);

inline bool is_outage(Cause cause) {
  return cause == Cause::service || cause == Cause::guard || cause == Cause::power;
}
inline bool is_commands(Cause cause) { return is_outage(cause) || cause == Cause::roll; }
Cause cause_of(ClaimKind kind);
// "repair", "roll due".
const char* headline_of(const Record& record);

std::string format_record(const Record& record);
// What Slurm has appended, such as " : reboot issued", joins the earlier reason.
std::optional<Record> parse_record(std::string_view reason);
// The words of its tail, which are all of it but the two texts.
Names fields_of(const Record& record);
std::optional<Record> record_from(const std::vector<std::string_view>& fields);

// 0.1.0 has no claims, so its request carries a command's whole record as the earlier reason. These
// give the command's record, on top or not, and what the node was before either.
std::optional<Record> command_in(const Record& record);
Earlier beneath(const Record& record);

// A reason without the words that Slurm appends during a reboot, and with them.
std::string without_reboot_marks(std::string_view reason);
std::string with_reboot_marks(const std::string& reason, std::string_view words);
// From 23.02, Slurm appends why it sets a node DOWN to any reason. This gives a text of ours as
// 22.05 would have left it, which is how all other code knows it.
std::string without_down_marks(std::string reason);
// Slurm replaces a whole reason that has a reboot's mark in it, so an admin's text must have none.
std::string without_slurms_marks(std::string text);
// Slurm has set the node DOWN at the end of an admin's reboot, or we are to.
bool ends_in_admins_down(const Record& record);
// ResumeTimeout passed before the node booted.
bool reboot_timed_out(const Node& node);
inline constexpr std::size_t boot_tag_length = 8;
std::string boot_tag(std::string_view boot_id);

}  // namespace sharedio
