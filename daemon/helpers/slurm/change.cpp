// From our changes to libslurm's calls.
#include <csignal>

#include "common/core/backfill.h"
#include "common/core/drain.h"
#include "common/os/subprocess.h"
#include "common/slurm/slurm.h"
#include "daemon/helpers/slurm/libslurm.h"

namespace sharedio {
namespace {

constexpr Duration scontrol_deadline = 11s;

// libslurm takes char*, and only reads it.
char* c_text(const std::string& text) {
  return text.empty() ? nullptr : const_cast<char*>(text.c_str());
}

struct FreshNode {
  Node node;
  std::string comment;  // It never leaves here.
};

FreshNode read_fresh(const std::string& name) {
  node_info_msg_t* loaded = nullptr;
  if (slurm_load_node_single(&loaded, c_text(name), SHOW_ALL | SHOW_FUTURE) != SLURM_SUCCESS) {
    throw_slurm_error("read node " + name);
  }
  const Owned<node_info_msg_t> nodes(loaded, slurm_free_node_info_msg);
  if (nodes->record_count == 0) return {};
  const node_info_t& info = nodes->node_array[0];
  return {to_node(info), info.comment != nullptr ? info.comment : ""};
}

// Slurm has no compare-and-set, so the node is read at the last moment.
void update_node(const Change& change, std::uint32_t state) {
  const bool ends_power_up = change.kind == Change::Kind::end_power_up;
  const bool wakes = change.kind == Change::Kind::power_up;
  const FreshNode fresh = change.is_checked() ? read_fresh(change.node) : FreshNode();
  if (is_overtaken(change, fresh.node))
    throw std::runtime_error("cannot update node " + change.node + ": " + overtaken);
  // On any other node, Slurm would take this for an order to power it down.
  if (ends_power_up && !fresh.node.powering_up) return;
  // On one that is on its way up, Slurm would run ResumeProgram again.
  if (wakes && !fresh.node.powered_down) return;
  std::string comment = format_comment(comment_after(change, parse_comment(fresh.comment)));
  update_node_msg_t message;
  slurm_init_update_node_msg(&message);
  message.node_names = c_text(change.node);
  message.node_state = state;
  message.reason = c_text(change.reason);
  if (change.changes_comment() && comment != fresh.comment)
    message.comment = comment.data();  // An empty one clears it.
  if (slurm_update_node(&message) == SLURM_SUCCESS) return;
  const int error = errno;
  // Slurm undrains a node that has not reported since its restart, and then calls that invalid.
  const bool opens = fresh.node.drain && (state == NODE_STATE_UNDRAIN || state == NODE_RESUME);
  if (error == ESLURM_INVALID_NODE_STATE && opens && !read_fresh(change.node).node.drain) return;
  errno = error;
  throw_slurm_error("update node " + change.node);
}

void ask_for_reboot(const Change& change) {
  Names arguments{"reboot"};
  if (change.force) arguments.emplace_back("FORCE");
  if (!change.reason.empty()) arguments.push_back("reason=" + change.reason);
  arguments.push_back(change.node);
  scontrol(arguments);
}

void kill_job(JobId id) {
  if (slurm_kill_job(job_handle(id), SIGKILL, 0) != SLURM_SUCCESS && errno != ESLURM_ALREADY_DONE) {
    throw_slurm_error("cancel job " + std::to_string(id));
  }
}

void put_reservation(const Change& change) {
  resv_desc_msg_t message;
  slurm_init_resv_desc_msg(&message);
  message.name = c_text(change.reservation);
  message.start_time = change.start.time_since_epoch().count();
  message.end_time = change.end.time_since_epoch().count();
  message.node_list = c_text(change.node);
  if (slurm_update_reservation(&message) == SLURM_SUCCESS) return;
  if (errno == ESLURM_RESERVATION_INVALID) {
    if (change.node.empty()) return;
    // Neither MAINT nor OVERLAP: on top of a user's reservation they get that user's jobs rejected.
    const std::string users = "root";
    message.users = c_text(users);
    message.flags = RESERVE_FLAG_IGN_JOBS | RESERVE_FLAG_SPEC_NODES;
    // Years from now it is on top of nothing, though a daily reservation would count as in its way.
    if (is_ledger(change.reservation)) message.flags |= RESERVE_FLAG_OVERLAP;
    // The name is left to our exit: releases differ in whose allocator it comes from.
    if (slurm_create_reservation(&message) != nullptr) return;
  }
  throw_slurm_error("reserve " + change.node);
}

void delete_reservation(const std::string& name) {
  reservation_name_msg_t message{};
  message.name = c_text(name);
  if (slurm_delete_reservation(&message) != SLURM_SUCCESS && errno != ESLURM_RESERVATION_INVALID) {
    throw_slurm_error("delete reservation " + name);
  }
}

}  // namespace

std::string scontrol(const Names& arguments) {
  Names words{slurm_command("scontrol")};
  words.insert(words.end(), arguments.begin(), arguments.end());
  const Outcome outcome = run(words, scontrol_deadline);
  if (!outcome.ok()) throw std::runtime_error("scontrol " + outcome.describe());
  return outcome.output;
}

void apply_change(const Change& change) {
  using enum Change::Kind;
  switch (change.kind) {
    case drain:
      return update_node(change, NODE_STATE_DRAIN);
    case fail:
      return update_node(change, NODE_STATE_FAIL);
    case down:
      return update_node(change, NODE_STATE_DOWN);
    case undrain:
      return update_node(change, NODE_STATE_UNDRAIN);
    case resume:
      return update_node(change, NODE_RESUME);
    case set_reason:
    case put_claims:
    case drop_claims:
    case drop_hold:
    case put_ports:
      return update_node(change, NO_VAL);
    case clear_reason:
      for (const auto& node : read_view({.nodes = {change.node}}).nodes) {
        for (const auto& write : clearing(node, change)) apply_change(write);
      }
      return;
    case reboot:
      return ask_for_reboot(change);
    case cancel_reboot:
      return update_node(change, NODE_STATE_REBOOT_CANCEL);
    case end_power_up:
      return update_node(change, NODE_STATE_POWER_DOWN | NODE_STATE_POWER_UP);
    case power_up:
      return update_node(change, NODE_STATE_POWER_UP);
    case cancel_job:
      return kill_job(change.job);
    case reserve:
      return put_reservation(change);
    case unreserve:
      return delete_reservation(change.reservation);
  }
}

}  // namespace sharedio
