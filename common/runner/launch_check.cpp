#include "common/runner/launch_check.h"

#include "common/os/machine.h"
#include "common/runner/perform.h"

namespace sharedio {

Verdict check_tray(LaunchCheck& check) {
  const NodeConfig& config = check.config;
  const std::string& host = config.tray.host;
  if (!config.tray.shares_adapter()) return {};
  const Caller caller{.settings = config.settings, .addresses = check.addresses};

  std::optional<Peer> word = check.own_word;
  if (config.node != host) {
    const Result called = perform(Look{.peers = {host}}, caller);
    if (called.peers.contains(host)) word = called.peers.at(host);
  }
  const Peer* answer = word ? &*word : nullptr;
  if (vouches(answer)) return may_launch(check.copy, answer, nullptr, config.tray, config.node);

  const bool lacks_copy = config.node != host && !word && !check.has_heard_host;
  const SlurmQuery query{.nodes = {host}, .settings = lacks_copy || !check.resume_timeout};
  Result reading = perform(Look{.query = query}, caller);
  auto& view = reading.view;
  if (view && !view->nodes.empty()) {
    view->nodes.front().claims = without_lapsed(view->nodes.front().claims, now().wall);
  }
  if (view && view->settings) check.resume_timeout = view->settings->resume_timeout;
  // A host that Slurm does not know has no reboots and no claims.
  const Node unknown{.name = host};
  const Node* record = !view ? nullptr : view->find(host) ? view->find(host) : &unknown;
  Verdict verdict =
      may_launch(without_lapsed(check.copy, now().wall), answer, record, config.tray, config.node);
  if (verdict.ready && lacks_copy && view && view->find(host) != nullptr)
    return may_launch_without_copy(*record, view->settings.value(), now());
  if (verdict.unsure) verdict.why_not += " (" + reading.error + ")";
  return verdict;
}

std::chrono::seconds wait_limit(const Verdict& verdict, const Settings& settings,
                                std::optional<std::chrono::seconds> resume_timeout) {
  // Slurm cancels a refused job that it cannot requeue, so one waits for a host that is on its way.
  return std::max(settings.launch_wait_time,
                  verdict.awaits_host ? resume_timeout.value_or(0s) : 0s);
}

}  // namespace sharedio
