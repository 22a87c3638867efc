// A model of slurmctld 22.05, or of 24.11. Each method names the function that it follows.
#pragma once

#include <map>

#include "common/core/slurm_facts.h"
#include "tests/sim/clock.h"

namespace sharedio::sim {

struct NodeRecord : Node {
  WallTime boot_asked{};  // boot_req_time
  WallTime last_response{};
  WallTime last_busy{};
  bool is_summoned = false;  // POWER_UP
  WallTime suspended{};      // power_save_req_time
};

struct JobRecord : Job {
  int run = 0;  // Counts its allocations.
  Duration length{};
};

// "IDLE+DRAIN", for a trace. Unless `is_full`, without the flags that come and go by themselves.
std::string flags_of(const Node& node, bool is_full = true);

class Controller {
 public:
  Controller(const Clock& clock, const Names& names, SlurmSettings settings);

  // update_node. False if Slurm refuses it.
  bool apply(const Change& change);
  // _slurm_rpc_reboot_nodes. False if Slurm ignores it.
  bool ask_reboot(NodeRecord& node, bool asap, NextState next, const std::string& reason);
  // _queue_reboot_msg. Whether the reboot is to be sent now.
  bool issue_reboot(NodeRecord& node);
  // check_reboot_nodes. Whether ResumeTimeout has just passed.
  bool time_out(NodeRecord& node);
  // ping_nodes, for a node that has been silent for SlurmdTimeout.
  void give_up_pinging(NodeRecord& node);
  // validate_node_specs. False if it is ignored, because Slurm waits for a later boot.
  bool register_node(NodeRecord& node, WallTime booted, WallTime slurmd_start, bool valid = true);
  void fail_prolog(NodeRecord& node, JobId job);
  void reconfigure();

  // _do_power_work. Each says whether it has just happened. `unasked` is `state=power_up`.
  bool suspend(NodeRecord& node);
  bool wake(NodeRecord& node, bool unasked);
  bool give_up_waking(NodeRecord& node);

  void save() {
    saved_ = nodes;
    saved_reservations_ = reservations;
  }
  // Comes back with the nodes as last saved. The jobs have a file of their own, and are kept.
  void restart();

  bool is_free(const NodeRecord& node) const;
  bool has_job(const Node& node) const;
  // Whether it would end before any reservation of its nodes.
  bool fits(const JobRecord& job) const;
  void allocate(JobRecord& job);
  void set_state(JobId job, JobState state);
  void remove(JobId job);
  std::vector<Job> read_jobs(const SlurmQuery& query) const;

  NodeRecord& find(std::string_view name);

  bool up = true;
  bool is_24_11 = false;
  bool has_slurmdbd = false;  // Without it, 24.11 leaves the reason on a node that returns to work.
  bool idle_on_node_suspend = false;
  SlurmSettings settings;
  std::vector<NodeRecord> nodes;
  std::vector<Reservation> reservations;
  std::map<JobId, JobRecord> jobs;
  std::vector<JobId> killed;  // For the caller to tell the nodes of, and to clear.

 private:
  bool change_state(NodeRecord& node, Change::Kind kind);
  bool is_powering_down(const NodeRecord& node) const;
  void set_reason(Node& node, const std::string& reason) const;
  void mark(Node& node, const std::string& words) const;
  void node_up(Node& node) const;
  void clear_reason_if_up(Node& node) const;
  void note_unexpected_boot(NodeRecord& node);
  void require_registration(NodeRecord& node) const;
  void set_down(NodeRecord& node);
  void requeue(JobId job);
  void requeue_jobs_on(const Node& node);
  void count_jobs();

  const Clock& clock_;
  std::vector<NodeRecord> saved_;
  std::vector<Reservation> saved_reservations_;
};

}  // namespace sharedio::sim
