// One node's part in the protocol, with no clock and no I/O. Its owner reports events, asks for the
// next step, carries it out, and reports the result. One step is under way at a time. Events may
// come at any moment.
#pragma once

#include "common/protocol/round.h"

namespace sharedio {

// What a daemon can vouch for. It is not stored, since anything may happen while a daemon is dead.
struct Hearing {
  bool has_read = false;    // A round has succeeded.
  bool from_boot = false;   // It has run since before the first slurmd of this boot.
  bool has_launch = false;  // A prolog has called it.
};

class Agent {
 public:
  // `memory` is from the last run in this boot, or new with only its boot tag set.
  Agent(Rules rules, Memory memory, Hearing hearing = {});

  void on_rules(Rules rules, Now now);
  void on_ports(std::vector<Port> ports, const Names& blinked, Now now);
  // Those of an earlier boot, as `format_used_ports` gives them.
  void on_used_ports(const std::string& word, Now now);
  // Evidence that the link is unfit for jobs. Empty when it is fit.
  void on_health(std::string fault);
  // `called` is for a gate that has found us silent before.
  void on_gate(Now now, std::optional<WallTime> called = std::nullopt);
  // The gate has found us silent, and has stored this request itself.
  void on_handed_back(const Record& request, Now now);
  void on_hint();
  // Their owner has sent these. They are stored before it gets its answer.
  void on_claims(Claims claims, Now now);
  void on_prepare(const std::string& host_boot, const Claims& seal, Now now);
  // A partner has called us, and said this of itself.
  void on_peer(const std::string& name, const Peer& peer, Now now);
  // The SPANK plugin has been loaded into a slurmd that is about to register.
  void on_slurmd_start(Now now);
  void on_launch(JobId job, Now now);
  void on_refusal(JobId job, Now now);
  void on_job_end(JobId job, Now now);
  void on_boot_wait_over(Now now);
  // The node is going down, and nothing can stop it.
  void on_shutdown(Now now);
  void on_reset_failed(const std::string& error, Now now);

  Step next(Now now);
  void done(Result result, Now now);

  // Whether slurmd may start, and whether a job may as far as this node knows.
  Verdict may_open(Now now) const;
  Verdict may_launch(Now now) const;
  Peer describe(Now now) const;

  struct Partner {
    std::optional<Peer> peer;  // Nothing while it is silent.
    WallTime heard{};
    bool missed_hint = false;
  };
  // How a partner's file differs from ours. Empty if none does.
  std::string tray_dispute() const;
  const Rules& rules() const { return rules_; }
  const Tray& tray_in_file() const { return tray_in_file_; }
  const Memory& memory() const { return memory_; }
  const Hearing& hearing() const { return hearing_; }
  const std::vector<Port>& ports() const { return ports_; }
  const std::map<std::string, Partner>& partners() const { return partners_; }
  // The last that was read. It is old on an idle node, which asks Slurm nothing.
  const SlurmView& view() const { return view_; }
  const std::optional<SlurmSettings>& settings() const { return settings_; }
  // Its last write has been seen to outlast any crash of the controller.
  bool is_settled() const { return recheck_ == never && retry_ == Duration{}; }
  // By when slurmd must have started, if Slurm is waiting for this boot.
  WallTime boot_deadline() const { return boot_deadline_; }

 private:
  enum class Purpose { round, heartbeat, probe };

  void wake();
  void compare_trays(const std::string& partner, const Peer& peer, Now now);
  void judge_link(const Names& blinked, Now now);
  Names partner_names() const;
  Look plan_round(Now now);
  Names witnesses() const;
  std::optional<std::vector<JobId>> own_launches() const;
  std::optional<std::vector<JobId>> launches(const std::map<std::string, Peer>& peers) const;
  void plan_jobs(Look& look, const Node* self, Now now);
  bool has_every_job(const Look& look, const Result& reading) const;
  void hear_boot(const std::optional<Peer>& host, Now now);
  void note_resume(const Node& self, Now now);
  void absorb(const Look& look, Result& result, Now now);
  void note_obstacles(const Look& look, const Result& reading, Now now);
  void absorb_action(const Step& step, const Result& result, Now now);
  void note_boot_deadline(const Node& self, Now now);
  void note_earlier_ports(const Node& self, Now now);
  Decision decide(const Result& reading, Now now);
  bool has_work(Now now) const;
  void schedule(Now now);
  void back_off(Now now);
  std::size_t cluster_size() const;
  Duration poll_interval() const;

  Rules rules_;  // With the tray that is in force.
  Tray tray_in_file_;
  Memory memory_;
  Hearing hearing_;
  std::vector<Port> ports_;
  std::string health_fault_;
  std::map<std::string, Partner> partners_;
  SlurmView view_;
  std::optional<SlurmSettings> settings_;
  WallTime boot_deadline_{};
  std::vector<Job> obstacles_;
  Uptime nameless_since_ = never;  // A client is busy with a job that no daemon knows.

  Step step_;  // The last one handed out.
  Now step_began_;
  WallTime view_read_{};
  Purpose purpose_ = Purpose::round;
  bool busy_ = false;
  std::optional<Result> reading_;
  Changes queued_;
  bool outdated_ = false;  // An event has overtaken the reading that is under way.
  bool informed_ = false;  // One round has been tried since the start, or since our last undrain.
  bool jobs_failed_ = false;
  bool lists_all_jobs_ = true;
  bool link_first_ = false;  // The drain for a lost link must not wait for a silent host.
  bool owes_hint_ = false;
  Phase hinted_phase_ = Phase::none;

  Uptime due_{};
  bool woken_ = true;
  Duration pace_{};  // The next wait. It doubles up to the poll interval.
  Duration retry_{};
  Uptime recheck_ = never;
  Uptime link_slot_{};
  Uptime power_slot_{};
  Uptime last_link_write_ = Uptime::min();
  Uptime heartbeat_ = never;
  Uptime probe_ = never;
  Uptime settings_read_{};
};

}  // namespace sharedio
