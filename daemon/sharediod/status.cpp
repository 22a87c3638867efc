#include "daemon/sharediod/status.h"

#include "common/features/features.h"
#include "common/health/detect.h"
#include "common/health/history.h"
#include "common/runner/peer_json.h"

namespace sharedio {
namespace {

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json partners_of(const State& state) {
  const NodeConfig& config = state.config;
  Json partners = Json::array();
  for (const auto& name :
       config.role() == Role::client ? Names{config.tray.host} : config.tray.clients) {
    const auto found = state.agent.partners().find(name);
    const auto partner = found == state.agent.partners().end() ? Agent::Partner{} : found->second;
    const auto& peer = partner.peer;
    partners.push_back({{"node", name},
                        {"answers", peer.has_value()},
                        {"heard", partner.heard},
                        {"link_up", peer ? Json(peer->link_up_for.has_value()) : Json()},
                        {"busy", peer ? Json(peer->busy) : Json()}});
  }
  return partners;
}

Json request_json(const std::string& host, const Peer& peer) {
  return {{"host", host}, {"phase", peer.phase}, {"since", peer.began}, {"jobs", peer.obstacles}};
}

// This node's own request, or else its host's.
Json request_of(const State& state, Now now) {
  const Agent& agent = state.agent;
  const Memory& memory = agent.memory();
  if (const Peer own = agent.describe(now); own.phase != Phase::none) {
    return request_json(state.config.node, own);
  }
  if (!agent.rules().borrows_adapter()) return {};
  const std::string& host = state.config.tray.host;
  const auto partner = agent.partners().find(host);
  if (partner != agent.partners().end()) {
    const auto& peer = partner->second.peer;
    if (peer && peer->phase != Phase::none) return request_json(host, *peer);
  }
  if (!memory.promise && !memory.host_has_request) return {};
  const Node* node = agent.view().find(host);
  const bool resets = memory.promise || memory.host_going_down;
  return request_json(host, {.phase = resets ? Phase::resetting : Phase::waiting,
                             .began = memory.promise    ? memory.promise->given
                                      : node != nullptr ? node->reason_time
                                                        : WallTime{}});
}

Json drain_of(const State& state) {
  const Node* self = state.agent.view().find(state.config.node);
  const auto record = self != nullptr ? record_of(*self) : std::nullopt;
  if (!record) return {};
  return {{"cause", name_of(record->cause)}, {"text", record->text}, {"since", self->reason_time}};
}

Json seal_of(const State& state) {
  const Claim* seal = seal_on(state.agent.memory().claims, state.config.node);
  return seal == nullptr ? Json() : Json{{"kind", name_of(seal->kind)}, {"since", seal->at}};
}

Json health_of(const State& state) {
  if (!state.health) return {};
  return {{"fault", text_or_null(state.health->fault)},
          {"standing", name_of(state.health->standing)}};
}

}  // namespace

Brief brief_of(const State& state, Now now) {
  const Memory& memory = state.agent.memory();
  // The controller may have read Slurm while that job still ran.
  const bool was_busy = std::ranges::any_of(
      state.ended_jobs, [&](const auto& job) { return now.uptime - job.second < 1min; });
  Brief brief{.observes = state.observes(),
              .tray = state.agent.tray_in_file(),
              .started = state.started,
              .checked = state.last_check,
              .busy = was_busy || !memory.jobs.empty(),
              .link_up = memory.link.up,
              .unheard = state.reports() ? state.reporting.error
                                         : "its sharedio.conf has no ControllerHost"};
  for (const auto& port : state.agent.ports()) {
    if (has_system_guid(port)) brief.guids.emplace_back(port.node_guid, port.sys_image_guid);
  }
  if (!state.health) return brief;
  brief.unfit = !state.health->fault.empty();
  brief.took_link = state.health->took_link;
  for (const auto& port : state.health->ports) brief.drops += port.drops;
  return brief;
}

Json status_of(const State& state, Now now) {
  const Agent& agent = state.agent;
  const Memory& memory = agent.memory();
  const Verdict verdict = agent.may_launch(now);
  return {{"node", state.config.node},
          {"node_confirmed", state.is_named},
          {"role", state.config.role()},
          {"mode", state.observes() ? "observe" : "enforce"},
          {"ready", verdict.ready},
          {"why_not", text_or_null(verdict.why_not)},
          {"why_not_open", text_or_null(agent.may_open(now).why_not)},
          {"boot_id", state.boot_id},
          {"config_error", text_or_null(state.config_error)},
          {"report_error", text_or_null(state.reporting.error)},
          {"tray_dispute", text_or_null(agent.tray_dispute())},
          {"link",
           {{"up", memory.link.up},
            {"judged", memory.link.judged},
            {"fault", text_or_null(memory.link.fault)},
            {"events", state.hears_events}}},
          {"health", health_of(state)},
          {"ports", agent.ports()},
          {"features",
           node_features(state.cpuinfo, agent.ports(), state.config.role(), state.equipment)},
          {"partners", partners_of(state)},
          {"request", request_of(state, now)},
          {"reset_expected", memory.promise && !memory.promise->link_dropped},
          {"reset_seen", memory.promise && memory.promise->link_dropped},
          {"seal", seal_of(state)},
          {"drain", drain_of(state)},
          {"jobs", memory.jobs}};
}

}  // namespace sharedio
