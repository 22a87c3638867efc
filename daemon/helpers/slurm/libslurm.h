// libslurm, with the differences between its releases.
#pragma once

#include <slurm/slurm.h>
#include <slurm/slurm_errno.h>

#include <cerrno>
#include <memory>
#include <stdexcept>
#include <string>

#include "common/core/slurm_facts.h"

// No request returns the NodeSets, and no public call. This one is the same from 22.05 to 26.05.
struct ConfiguredNodeSet {
  char* feature;
  char* name;
  char* nodes;
};
extern "C" int slurm_conf_nodeset_array(ConfiguredNodeSet*** sets);

namespace sharedio {

[[noreturn]] inline void throw_slurm_error(const std::string& action) {
  throw std::runtime_error("cannot " + action + ": " + slurm_strerror(errno));
}

template <typename Message>
using Owned = std::unique_ptr<Message, void (*)(Message*)>;

// Whether a PowerAction can run a reboot program on the controller, which no setting then shows.
inline constexpr bool has_power_actions = SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(26, 5, 0);

// Whether a partition's ResumeTimeout holds for reboots, and not for power saving alone.
inline constexpr bool partitions_time_reboots = SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(26, 5, 0);

#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(26, 5, 0)
inline constexpr auto slurm_free_ctl_conf = slurm_free_conf;
#endif

#ifdef PROLOG_FLAG_RUN_IN_JOB
inline constexpr unsigned prolog_in_job_flag = PROLOG_FLAG_RUN_IN_JOB;
#else
inline constexpr unsigned prolog_in_job_flag = 0;
#endif

// How job calls name a job.
inline auto job_handle(JobId id) {
#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(26, 5, 0)
  slurm_step_id_t handle{};
  handle.job_id = id;
  handle.step_id = NO_VAL;
  handle.step_het_comp = NO_VAL;
  return handle;
#else
  return id;
#endif
}

inline JobId job_id(const slurm_job_info_t& job) {
#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(26, 5, 0)
  return job.step_id.job_id;
#else
  return job.job_id;
#endif
}

inline std::uint16_t allocated_cpus(const node_info_t& node) {
#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(25, 5, 0)
  return node.alloc_cpus;
#else
  std::uint16_t cpus = 0;
  slurm_get_select_nodeinfo(node.select_nodeinfo, SELECT_NODEDATA_SUBCNT, NODE_STATE_ALLOCATED,
                            &cpus);
  return cpus;
#endif
}

Node to_node(const node_info_t& info);
SlurmView read_view(const SlurmQuery& query);
std::vector<NodeSet> read_node_sets();
void apply_change(const Change& change);
// Its standard output. No release has a public call for a reboot.
std::string scontrol(const Names& arguments);

}  // namespace sharedio
