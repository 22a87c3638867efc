// The four guarantees. The referee keeps its own account of what admins have asked for, and holds
// the world to it. It knows what Slurm shows, who reads and writes that, what the hardware does and
// which faults were injected, but nothing that a daemon remembers. It forgives only the races that
// docs/development/simulation.md states, and counts each.
#pragma once

#include <array>
#include <deque>
#include <map>
#include <optional>
#include <set>

#include "common/core/record.h"
#include "tests/sim/controller.h"
#include "tests/sim/races.h"
#include "tests/sim/version.h"

namespace sharedio::sim {

class World;

struct Program;
struct Writer;

enum class Actor { us, admin, slurm };

struct Tally {
  long resets = 0;
  long jobs = 0;
  std::array<long, race_names.size()> races{};  // Schedules in which a check was waived for it.
};

class Referee {
 public:
  explicit Referee(World& world) : world_(world) {}

  // Admins' commands that Slurm has accepted.
  void on_request(int node, const Node& before, const std::string& reason);
  void on_command(int node, const Node& before, const Change& change);
  void on_reconfigure();
  void on_fault(int node);

  void on_program_start(const Program& program);
  void on_program_end(const Program& program);
  void on_check(bool passed);
  void on_flash_start();
  void on_flash_end();
  void on_switch_off(int node);
  // A task on that node, or a command where the roll runs.
  void on_step(int node, const std::string& command);
  void on_step_end(int node = -1);

  Version version(int node) const {
    return {accounts_[node].version, accounts_[node].daemons_writes};
  }
  void on_slurms_move(int node, const Node& before);
  void on_restart(const std::vector<NodeRecord>& before);
  void on_reboot_for_job(int node);
  void on_reboot_lost(int node);
  void on_gate(int node) { accounts_[node].taken = accounts_[node].at_gate = true; }

  void on_reading(int node, const Node& shown, Version seen);
  void on_write(int node, const Change& change, const Node& before, const Writer& writer);
  // Before either of those, or the write of a reservation.
  void on_any_write(const Change& change, const Writer& writer);
  void on_comment(int node, const Change& change, const Writer& writer);
  void on_reservation(const Change& change, const Writer& writer);
  // As a reading begins. Its `Versions` tell one program from another.
  void on_any_read(const Versions& reader);
  void on_reset(int node);
  void on_halt(int node);
  void on_power_off(int node, bool by_us);
  void on_boot(int node);
  void on_start(int node);
  void on_kill_by_us(JobId job);

  bool is_safe_to_pull() const { return is_pulled_; }
  // What has yet to come to rest. Empty if nothing has.
  std::string unrest() const;

  Tally tally;

 private:
  // A state of a node that someone has asked for.
  struct Wish {
    std::string reason;
    bool drain = false;
    bool down = false;
  };

  struct Account {
    int version = 0;
    int daemons_writes = 0;
    bool reboot_owed = false;
    bool reboot_allowed = false;
    bool job_wants_reboot = false;
    bool ends_down = false;
    bool reboot_missed = false;  // One that Slurm sent did not arrive.
    bool cancelling = false;     // An admin has cancelled, and the daemon has yet to see it.
    int cancel_version = 0;
    bool plain_cancel = false;     // It has lifted the drain of a request that only waited.
    bool at_gate = false;          // The gate has run, and has not handed the request back.
    bool taken = false;            // A program on the node has taken the request over from Slurm.
    std::optional<Wish> standing;  // An admin's drain or DOWN, which must survive.
    std::optional<Wish> outcome;   // What Slurm alone would make of the request.
    std::optional<Wish> rolled;    // What a roll has been told to make of the node.
    bool may_stay_drained = false;
    bool may_stay_down = false;
    bool in_repair = false;
    bool is_drained_in_roll = false;  // Since the roll's command first read Slurm.
    bool wake_timed_out = false;
    bool has_crashed = false;
    bool runs_task = false;
    bool reason_erased = false;  // By Slurm, as it registered while powered down.
    bool switched_off = false;   // Since its last registration.
    std::optional<int> boots_before_roll;
    Names cancelled;  // The requests that were noted on it when an admin cancelled.
  };

  void forgive(Race race);
  void drop_wishes(int node, Race race);
  void on_reason_replaced(int node, const Node& before, bool sets_down);
  void note_replaced_reason(int node);
  void on_roll_start(const Program& program);
  // Somebody else has a say in how the node ends.
  void drop_outcome(int node);
  void on_commands_write(int node, const Change& change, const Program& program);
  // The node has booted since this request, or an admin has cancelled it.
  bool is_over(int node, const Record& request) const;
  bool is_guarded() const;
  bool has_run_power() const;
  bool has_resuming_roll() const;
  void check_jobs_on(int node) const;
  [[noreturn]] void fail(int guarantee, int node, std::string_view what) const;
  bool floods(std::deque<Duration>& times, std::size_t most) const;

  World& world_;
  std::array<Account, max_nodes> accounts_;
  std::map<std::string, std::pair<Change, int>> last_writes_;  // Of each writer, and its repeats.
  std::map<std::string, std::deque<Duration>> recent_writes_;  // Of each writer to each node.
  std::map<const Versions*, std::deque<Duration>> recent_reads_;
  bool write_overtaken_ = false;
  int flashes_ = 0;
  bool host_goes_down_ = false;  // By our doing.
  bool is_pulled_ = false;       // `service start` has called that safe.
  bool check_failed_ = false;
  int orders_ = 0;  // Admins' commands, ours and Slurm's, and jobs that want a reboot.
  int running_steps_ = 0;
  std::set<std::pair<int, std::string>> steps_run_;  // Since an admin last asked for a retry.
  bool is_in_steps_ = false;  // Until the check passes, or an admin releases it.
};

}  // namespace sharedio::sim
