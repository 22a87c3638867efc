// From libslurm's messages to our facts.
#include <algorithm>
#include <span>
#include <unordered_map>
#include <unordered_set>

#include "common/core/hostlist.h"
#include "common/core/record.h"
#include "common/os/machine.h"
#include "daemon/helpers/slurm/libslurm.h"

namespace sharedio {
namespace {

// Past this many nodes, one request for all of them is cheaper than one for each.
constexpr std::size_t max_single_loads = 17;
// The backfill scheduler writes this into the limit of a job that it starts without one.
constexpr std::uint32_t minutes_in_year = 365 * 24 * 60;

// An older takeover is not looked for, since finding one takes a dozen requests.
constexpr time_t takeover_memory = 3600;
constexpr time_t startup_seconds = 2;

using NameSet = std::unordered_set<std::string>;

std::string text(const char* value) { return value == nullptr ? "" : value; }
WallTime wall(time_t time) { return WallTime(std::chrono::seconds(time)); }

Names expand(const char* list) { return text(list).empty() ? Names() : expand_hostlist(list); }

NextState next_state(std::uint32_t state) {
  if (state == NO_VAL) return NextState::none;
  // Any next state but DOWN clears the drain: RESUME, or from 24.05 a bare UNDRAIN.
  return (state & NODE_STATE_BASE) == NODE_STATE_DOWN ? NextState::down : NextState::resume;
}

std::vector<Node> read_nodes(const SlurmQuery& query, const NameSet& wanted) {
  std::vector<Node> nodes;
  const auto keep = [&](node_info_msg_t* loaded) {
    const Owned<node_info_msg_t> message(loaded, slurm_free_node_info_msg);
    for (std::uint32_t i = 0; i < message->record_count; ++i) {
      const node_info_t& info = message->node_array[i];
      if (info.name != nullptr && (query.all_nodes || wanted.contains(info.name))) {
        nodes.push_back(to_node(info));
      }
    }
  };
  // A client that has been pulled may be FUTURE, which must not pass for a name that is wrong.
  const std::uint16_t flags = query.all_nodes ? SHOW_ALL : SHOW_ALL | SHOW_FUTURE;
  node_info_msg_t* loaded = nullptr;
  if (query.all_nodes || query.nodes.size() > max_single_loads) {
    if (slurm_load_node(0, &loaded, flags) != SLURM_SUCCESS) throw_slurm_error("read the nodes");
    keep(loaded);
    return nodes;
  }
  for (auto name : query.nodes) {
    if (slurm_load_node_single(&loaded, name.data(), flags) == SLURM_SUCCESS) {
      keep(loaded);
    } else if (errno != ESLURM_INVALID_NODE_NAME) {
      throw_slurm_error("read node " + name);
    }
  }
  return nodes;
}

std::optional<JobState> job_state(std::uint32_t state) {
  if ((state & JOB_COMPLETING) != 0) return JobState::completing;
  switch (state & JOB_STATE_BASE) {
    case JOB_PENDING:
      return JobState::pending;
    case JOB_SUSPENDED:
      return JobState::suspended;
    case JOB_RUNNING:
      return (state & JOB_CONFIGURING) != 0 ? JobState::configuring : JobState::running;
    default:
      return std::nullopt;
  }
}

const std::string& name_of_user(uid_t uid) {
  static std::unordered_map<uid_t, std::string> names;
  auto& name = names[uid];
  if (name.empty()) name = user_name(uid);
  return name;
}

std::vector<Job> to_jobs(job_info_msg_t* loaded, const SlurmQuery& query, const NameSet& wanted) {
  const Owned<job_info_msg_t> message(loaded, slurm_free_job_info_msg);
  std::vector<Job> jobs;
  for (std::uint32_t i = 0; i < message->record_count; ++i) {
    const slurm_job_info_t& info = message->job_array[i];
    const auto state = job_state(info.job_state);
    if (!state) continue;
    Job job{.id = job_id(info),
            .state = *state,
            .eligible = wall(info.eligible_time),
            .wants_reboot = info.reboot == 1,
            .start = wall(info.start_time)};
    if (*state != JobState::pending) job.nodes = expand(info.nodes);
    if (!query.all_nodes) std::erase_if(job.nodes, [&](auto& n) { return !wanted.contains(n); });
    const bool awaited =
        *state == JobState::pending && query.job_ids && contains(*query.job_ids, job.id);
    if (job.nodes.empty() && !awaited) continue;
    job.user = name_of_user(info.user_id);
    // Slurm gives a job without a limit a year, and stops the clock of a suspended one.
    if (info.time_limit < minutes_in_year && *state != JobState::suspended)
      job.end = wall(info.end_time);
    jobs.push_back(std::move(job));
  }
  return jobs;
}

std::vector<Job> read_jobs(const SlurmQuery& query, const NameSet& wanted) {
  job_info_msg_t* loaded = nullptr;
  if (!query.job_ids) {
    if (slurm_load_jobs(0, &loaded, SHOW_ALL | SHOW_LOCAL) != SLURM_SUCCESS) {
      throw_slurm_error("read the jobs");
    }
    return to_jobs(loaded, query, wanted);
  }
  std::vector<Job> jobs;
  for (const JobId id : *query.job_ids) {
    if (slurm_load_job(&loaded, job_handle(id), SHOW_ALL) != SLURM_SUCCESS) {
      if (errno != ESLURM_INVALID_JOB_ID) throw_slurm_error("read job " + std::to_string(id));
      continue;
    }
    // The id of an array or of a heterogeneous job brings all its parts.
    for (auto& job : to_jobs(loaded, query, wanted)) {
      if (job.id == id) jobs.push_back(std::move(job));
    }
  }
  return jobs;
}

std::vector<Reservation> read_reservations() {
  reserve_info_msg_t* loaded = nullptr;
  if (slurm_load_reservations(0, &loaded) != SLURM_SUCCESS) {
    throw_slurm_error("read the reservations");
  }
  const Owned<reserve_info_msg_t> message(loaded, slurm_free_reservation_info_msg);
  std::vector<Reservation> reservations;
  for (std::uint32_t i = 0; i < message->record_count; ++i) {
    const reserve_info_t& info = message->reservation_array[i];
    reservations.push_back({.name = text(info.name),
                            .nodes = expand(info.node_list),
                            .start = wall(info.start_time),
                            .end = wall(info.end_time)});
  }
  return reservations;
}

// A node in several partitions has the longest of their timeouts. It holds for power saving, and
// from 26.05 for reboots too. Where two may apply, the shorter one must be met.
void apply_partition_timeouts(const partition_info_msg_t& partitions, const NameSet& wanted,
                              SlurmSettings& settings) {
  std::chrono::seconds longest{};
  const auto is_wanted = [&](const std::string& name) { return wanted.contains(name); };
  for (std::uint32_t i = 0; i < partitions.record_count; ++i) {
    const partition_info_t& info = partitions.partition_array[i];
    if (info.resume_timeout == NO_VAL16) continue;
    if (wanted.empty() || std::ranges::any_of(expand(info.nodes), is_wanted)) {
      longest = std::max(longest, std::chrono::seconds(info.resume_timeout));
    }
  }
  if (longest == 0s) return;
  // A reading of the whole cluster waits for the slowest node.
  const bool applies = longest > settings.resume_timeout
                           ? partitions_time_reboots
                           : !wanted.empty() && (partitions_time_reboots || settings.power_saving);
  if (applies) settings.resume_timeout = longest;
}

// Whether the controller has read slurm.conf at this time or later.
bool has_read_conf_since(time_t time) {
  slurm_conf_t* loaded = nullptr;
  if (slurm_load_ctl_conf(time, &loaded) == SLURM_SUCCESS) return slurm_free_ctl_conf(loaded), true;
  if (errno != SLURM_NO_CHANGE_IN_DATA) throw_slurm_error("read the settings");
  return false;
}

// A backup that takes over loses unsaved changes as a restart does, but keeps its boot time. It
// reads slurm.conf then, and that time can be had only by asking whether there is news.
time_t start_of_control(const slurm_conf_t& conf) {
  time_t earliest = std::max(conf.boot_time + startup_seconds, conf.last_update - takeover_memory);
  if (conf.control_cnt < 2 || !has_read_conf_since(earliest)) return conf.boot_time;
  for (time_t latest = conf.last_update; earliest < latest;) {
    const time_t middle = (earliest + latest + 1) / 2;
    if (has_read_conf_since(middle)) {
      earliest = middle;
    } else {
      latest = middle - 1;
    }
  }
  return earliest;
}

SlurmSettings read_settings(const NameSet& wanted) {
  slurm_conf_t* loaded_conf = nullptr;
  if (slurm_load_ctl_conf(0, &loaded_conf) != SLURM_SUCCESS) throw_slurm_error("read the settings");
  const Owned<slurm_conf_t> conf(loaded_conf, slurm_free_ctl_conf);
  SlurmSettings settings{.return_to_service = conf->ret2service,
                         .resume_timeout = std::chrono::seconds(conf->resume_timeout),
                         .controller_started = wall(start_of_control(*conf)),
                         .slurm_user = conf->slurm_user_id,
                         .reboot_from_controller = contains(lower(text(conf->slurmctld_params)),
                                                            "reboot_from_controller"),
                         .power_actions = has_power_actions,
                         .prolog_in_job = (conf->prolog_flags & prolog_in_job_flag) != 0};
  bool suspends = conf->suspend_time != INFINITE;

  // The partitions give the cluster's size for a few bytes, where the node table takes megabytes.
  partition_info_msg_t* loaded = nullptr;
  if (slurm_load_partitions(0, &loaded, SHOW_ALL) != SLURM_SUCCESS) {
    throw_slurm_error("read the partitions");
  }
  const Owned<partition_info_msg_t> message(loaded, slurm_free_partition_info_msg);
  for (std::uint32_t i = 0; i < message->record_count; ++i) {
    const partition_info_t& info = message->partition_array[i];
    settings.partitions[text(info.name)] = text(info.nodes);
    suspends = suspends || (info.suspend_time != INFINITE && info.suspend_time != NO_VAL);
    for (const auto* index = info.node_inx; index != nullptr && *index >= 0; ++index) {
      settings.node_count = std::max(settings.node_count, static_cast<std::size_t>(*index) + 1);
    }
  }
  settings.power_saving =
      suspends && !text(conf->suspend_program).empty() && !text(conf->resume_program).empty();
  apply_partition_timeouts(*message, wanted, settings);
  return settings;
}

}  // namespace

Node to_node(const node_info_t& info) {
  const auto base = info.node_state & NODE_STATE_BASE;
  const auto has = [&](std::uint64_t flags) { return (info.node_state & flags) != 0; };
  // After a restart of slurmctld, a node is UNKNOWN until it has reported, whatever runs on it.
  const bool is_busy_unheard = base == NODE_STATE_UNKNOWN && allocated_cpus(info) > 0;
  Comment comment = parse_comment(text(info.comment));
  return {.name = text(info.name),
          .address = text(info.node_addr),
          .hostname = text(info.node_hostname),
          .allocated = base == NODE_STATE_ALLOCATED || base == NODE_STATE_MIXED || is_busy_unheard,
          .down = base == NODE_STATE_DOWN,
          .future = base == NODE_STATE_FUTURE,
          .drain = has(NODE_STATE_DRAIN),
          .fail = has(NODE_STATE_FAIL),
          .completing = has(NODE_STATE_COMPLETING),
          .not_responding = has(NODE_STATE_NO_RESPOND),
          .reboot_requested = has(NODE_STATE_REBOOT_REQUESTED),
          .reboot_issued = has(NODE_STATE_REBOOT_ISSUED),
          .powering_up = has(NODE_STATE_POWERING_UP),
          .powered_down = has(NODE_STATE_POWERED_DOWN | NODE_STATE_POWERING_DOWN),
          .invalid = has(NODE_STATE_INVALID_REG),
          .next = next_state(info.next_state),
          .asap_drain = info.next_state != NO_VAL && (info.next_state & NODE_STATE_UNDRAIN) != 0,
          .reason = without_down_marks(text(info.reason)),
          .reason_time = wall(info.reason_time),
          .boot_time = wall(info.boot_time),
          .slurmd_start = wall(info.slurmd_start_time),
          .features = text(info.features),
          .hold = std::move(comment.hold),
          .claims = std::move(comment.claims),
          .ports = std::move(comment.ports),
          .reason_uid = info.reason_uid == NO_VAL ? std::nullopt : std::optional(info.reason_uid)};
}

std::vector<NodeSet> read_node_sets() {
  ConfiguredNodeSet** sets = nullptr;
  const int count = slurm_conf_nodeset_array(&sets);
  std::vector<NodeSet> found;
  for (const auto* set : std::span(sets, count))
    found.push_back({text(set->name), text(set->nodes), text(set->feature)});
  return found;
}

SlurmView read_view(const SlurmQuery& query) {
  const NameSet wanted(query.nodes.begin(), query.nodes.end());
  SlurmView view{.nodes = read_nodes(query, wanted)};
  if (query.jobs) view.jobs = read_jobs(query, wanted);
  if (query.reservations) view.reservations = read_reservations();
  if (query.settings) view.settings = read_settings(wanted);
  return view;
}

}  // namespace sharedio
