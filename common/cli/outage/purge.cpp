// sharedio purge: for a rollback. It needs no configuration and no daemon.
#include <fmt/core.h>

#include "common/cli/changing.h"
#include "common/cli/registry.h"
#include "common/core/backfill.h"
#include "common/core/drain.h"
#include "common/os/log.h"
#include "common/slurm/slurm.h"

namespace sharedio {
namespace {

struct PurgeOptions {
  bool dry_run = false;
};

int purge(const PurgeOptions& options) {
  const SlurmView view = read_slurm({.all_nodes = true, .reservations = true});
  Changes changes;
  for (const auto& node : view.nodes) {
    if (!node.claims.empty()) {
      if (!options.dry_run) say("Removing our claims from the Comment of " + node.name);
      changes.push_back(drop_claims(node.name, node.claims));
    }
    if (!node.ports.empty()) changes.push_back(put_ports(node.name, ""));
    auto record = record_of(node);
    if (!record && !node.hold.empty())
      changes.push_back({.kind = Change::Kind::drop_hold, .node = node.name, .hold = ""});
    if (!record) continue;
    say(fmt::format("{} from {}: {}", options.dry_run ? "Would remove" : "Removing", node.name,
                    record->text.empty() ? name_of(record->cause) : record->text));
    if (record->cause == Cause::request) {
      say(fmt::format(
          "The reboot of {} {} dropped{}{}.", node.name, options.dry_run ? "would be" : "is",
          record->next == NextState::down ? ", with its nextstate=DOWN" : "",
          beneath(*record).reason.empty() ? ""
                                          : ". Its reason: " + printable(beneath(*record).reason)));
    }
    if (record->off)
      say(node.name + " was powered off for its host's reboot: power it on yourself.");
    // Without us, the reboot that we asked Slurm for would kill the clients' jobs.
    if (record->cause == Cause::request && node.reboot_requested) {
      changes.push_back({.kind = Change::Kind::cancel_reboot, .node = node.name});
    }
    record->earlier = beneath(*record);
    if (record->cause == Cause::request) record->next = NextState::none;
    append(changes, undo_record(node, *record));
  }
  for (const auto& reservation : view.reservations.value()) {
    if (!is_our_reservation(reservation)) continue;
    if (!options.dry_run) say("Removing reservation " + reservation.name);
    changes.push_back({.kind = Change::Kind::unreserve, .reservation = reservation.name});
  }
  apply_changes(changes, options.dry_run);
  say(changes.empty() ? "Slurm holds nothing of ours."
                      : "A daemon that runs with Mode=enforce puts back a repair, and any drain "
                        "whose cause remains. It asks for no dropped reboot.");
  return exit_ok;
}

const Registration purge_command(
    "purge", "Remove every drain, request, claim and reservation of ours from Slurm",
    [](Command command) {
      auto& options = command.options<PurgeOptions>();
      command.add("--dry-run", options.dry_run, "Say what would be done");
      command.action([&options] { return purge(options); });
    });

}  // namespace
}  // namespace sharedio
