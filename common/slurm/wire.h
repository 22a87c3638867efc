// What passes between the libslurm helper and its caller. Both come from one build, so this is no
// public format.
#pragma once

#include "common/ipc/facts_json.h"

namespace sharedio {

// An array, which halves the time that 10,000 nodes take to cross.
inline auto wire_members(auto& node) {
  return std::tie(node.name, node.address, node.hostname, node.allocated, node.down, node.future,
                  node.drain, node.fail, node.completing, node.not_responding,
                  node.reboot_requested, node.reboot_issued, node.powering_up, node.powered_down,
                  node.next, node.asap_drain, node.reason, node.reason_time, node.boot_time,
                  node.slurmd_start, node.features, node.hold, node.claims, node.invalid,
                  node.ports, node.reason_uid);
}
inline void to_json(Json& out, const Node& node) {
  std::apply([&](const auto&... member) { (out.emplace_back(member), ...); }, wire_members(node));
}
inline void from_json(const Json& in, Node& node) {
  std::size_t i = 0;
  std::apply([&](auto&... member) { (in.at(i++).get_to(member), ...); }, wire_members(node));
}

SHAREDIO_JSON(NodeSet, name, nodes, feature)
SHAREDIO_JSON(Reservation, name, nodes, start, end)
SHAREDIO_JSON(SlurmSettings, return_to_service, resume_timeout, controller_started, slurm_user,
              reboot_from_controller, power_saving, power_actions, prolog_in_job, node_count,
              partitions)
SHAREDIO_JSON(SlurmQuery, nodes, all_nodes, jobs, job_ids, reservations, settings)
SHAREDIO_JSON(SlurmView, nodes, jobs, reservations, settings)
SHAREDIO_JSON(Change, kind, node, reason, force, job, reservation, start, end, hold, claims, ports,
              basis)

}  // namespace sharedio
