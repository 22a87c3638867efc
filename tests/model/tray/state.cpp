#include "tests/model/tray/state.h"

#include <fmt/core.h>

namespace sharedio::model {
namespace {

long count(WallTime time) { return time.time_since_epoch().count(); }

std::string comment_of(const Node& node) {
  return format_comment({.hold = node.hold, .claims = node.claims, .ports = node.ports});
}

}  // namespace

template <typename T>
bool is_same(const T& a, const T& b) {
  return a == b;
}
template bool is_same(const Memory&, const Memory&);
template bool is_same(const Changes&, const Changes&);
template bool is_same(const Command&, const Command&);

template <>
bool is_same(const sim::NodeRecord& a, const sim::NodeRecord& b) {
  const auto parts = [](const sim::NodeRecord& n) {
    return std::tie(n.name, n.allocated, n.down, n.drain, n.not_responding, n.reboot_requested,
                    n.reboot_issued, n.next, n.asap_drain, n.reason, n.reason_time, n.boot_time,
                    n.slurmd_start, n.hold, n.claims, n.ports, n.boot_asked, n.last_response);
  };
  return parts(a) == parts(b);
}

// The rest is only for the eye, or for steps.
template <>
bool is_same(const TrayMemory& a, const TrayMemory& b) {
  return std::tie(a.state, a.claim, a.asked) == std::tie(b.state, b.claim, b.asked);
}

template <>
std::string key_of(const sim::NodeRecord& node) {
  return fmt::format("{} {} {} {} {}", sim::flags_of(node), comment_of(node),
                     count(node.reason_time), count(node.boot_time), count(node.last_response));
}

template <>
std::string key_of(const Memory& memory) {
  const Request& request = memory.request;
  return fmt::format("{} {} {} {} {} {} {} {}", memory.boot, name_of(request.phase),
                     request.record.claim, count(request.stored), count(memory.gate_time),
                     memory.link.since.count(), count(memory.promise.value_or(Promise()).given),
                     format_comment({.claims = memory.claims}));
}

template <>
std::string key_of(const Changes& changes) {
  std::string key;
  for (const auto& change : changes)
    key += change.reason + change.basis.value_or("") + format_comment({.claims = change.claims});
  return key;
}

template <>
std::string key_of(const Command& command) {
  return format_claim(command.claim);
}

template <>
std::string key_of(const TrayMemory& memory) {
  return name_of(memory.state) + format_claim(memory.claim.value_or(Claim()));
}

std::string describe_change(const State& before, const State& after) {
  std::string text;
  for (const int each : both) {
    const Phase phase = after.machines.at(each).memory->request.phase;
    if (phase != before.machines.at(each).memory->request.phase)
      text += fmt::format("       {}: phase {}\n", name_of(each), name_of(phase));
    const auto& node = after.nodes.at(each);
    if (node == before.nodes.at(each)) continue;
    text += fmt::format("       {} = {} \"{}\" {}\n", node->name, sim::flags_of(*node),
                        node->reason.substr(0, node->reason.find(':', 10)), comment_of(*node));
  }
  return text;
}

void forget_all_states() {
  Pooled<sim::NodeRecord>::forget_all();
  Pooled<Memory>::forget_all();
  Pooled<Changes>::forget_all();
  Pooled<Command>::forget_all();
  Pooled<TrayMemory>::forget_all();
}

}  // namespace sharedio::model
