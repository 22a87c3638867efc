// What we store in a node's Slurm reason: a sentence for people, then a tail for us.
//
//   sharedio: reboot due: n002 waits, since n001 is busy; fw [sio1 request next=down was=2]
//
// The sentence starts with a headline of up to 10 letters, which is all that plain `sinfo -R` shows
// of it. The reason that it replaced stands before the tail, whose `was` gives its length. That may
// be a record itself. Nothing else about a request or a drain has to survive a reboot.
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
  std::string boot;    // The tag of the boot that a request is to end.
  JobId job = 0;       // The job that triggered the request.
  bool spans = false;  // That job also wants a client.

  std::string port;     // The port that was lost.
  bool off = false;     // We powered the node off, and owe it power.
  bool cycled = false;  // We had it rebooted, so a DOWN that follows is ours too.
  bool forget =
      false;  // An admin has cancelled. With `port`, stop expecting the ports that are gone.
  std::string claim;  // An outage ends with the claim of this id.
  WallTime until{};   // The drain lapses then, unless its command renews it.

  bool operator==(const Record&) const = default;
};

const char* name_of(Cause cause);
const char* name_of(Stage stage);

std::string format_record(const Record& record);
// What Slurm has appended, such as " : reboot issued", joins the earlier reason.
std::optional<Record> parse_record(std::string_view reason);
// The record that is in force. From 24.11 Slurm can leave the text on a node that was resumed.
std::optional<Record> record_of(const Node& node);

// A reason without the words that Slurm appends during a reboot.
std::string without_reboot_marks(std::string_view reason);
// ResumeTimeout passed before the node booted.
bool reboot_timed_out(const Node& node);
std::string boot_tag(std::string_view boot_id);

}  // namespace sharedio
