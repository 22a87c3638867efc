// sharedio-slurm: each read or change is one request or more, and anything may happen in between.
#include "common/core/drain.h"
#include "tests/sim/world.h"

namespace sharedio::sim {
namespace {

constexpr const char* no_answer = "Slurm does not answer";

}  // namespace

Task World::read(const SlurmQuery& query, Result& result, Versions& seen) {
  referee.on_any_read(seen);
  SlurmView view;
  const auto take = [&](int node) {
    view.nodes.push_back(slurm.nodes[node]);
    seen[node] = referee.version(node);
  };
  const std::size_t node_requests = query.all_nodes ? 1 : query.nodes.size();
  const std::size_t requests = node_requests + (query.jobs ? 1 : 0) + (query.reservations ? 1 : 0) +
                               (query.settings ? 2 : 0);
  view.nodes.reserve(size());
  for (std::size_t i = 0; i < requests; ++i) {
    co_await travel();
    at_each_request(false);
    if (!slurm.up || loses_message()) {
      co_await clock.sleep(dice.between(1s, 9s));
      result.error = no_answer;
      co_return;
    }
    if (i < node_requests && query.all_nodes) {
      for (int node = 0; node < size(); ++node) take(node);
    } else if (i < node_requests) {
      take(index_of(query.nodes[i]));
    } else if (query.jobs && !view.jobs) {
      view.jobs = slurm.read_jobs(query);
    } else if (query.reservations && !view.reservations) {
      view.reservations = slurm.reservations;
    } else {
      view.settings = slurm.settings;
    }
  }
  result.view = std::move(view);
}

// `fresh` is the node as a change of its Comment has read it a moment ago.
bool World::apply(const Writer& writer, const Change& change, const Node& fresh) {
  bool accepted = true;
  referee.on_any_write(change, writer);
  if (change.changes_comment()) {
    const Comment before{.hold = fresh.hold, .claims = fresh.claims, .ports = fresh.ports};
    Comment after = comment_after(change, before);
    if (change.ports && std::exchange(overwrites_ports, false)) after.ports = before.ports;
    NodeRecord& node = slurm.find(change.node);
    if (after.hold != before.hold || after.claims != before.claims || after.ports != before.ports) {
      node.ports = std::move(after.ports);
      node.hold = std::move(after.hold);
      node.claims = std::move(after.claims);
    }
  }
  if (!change.claims.empty() || change.ports || change.kind == Change::Kind::drop_hold) {
    referee.on_comment(index_of(change.node), change, writer);
  } else if (!change.reservation.empty()) {
    tell_story("{} {} {}", writer.name, change.start == WallTime{} ? "deletes" : "reserves",
               change.reservation);
    accepted = slurm.apply(change);
    referee.on_reservation(change, writer);
  } else {
    const int node = index_of(change.node);
    const Node before = slurm.nodes[node];
    accepted = slurm.apply(change);
    referee.on_write(node, change, before, writer);
  }
  after_change(Actor::us);
  if (late_write && late_write->node == change.node && change.kind == Change::Kind::drain)
    apply(writer, std::exchange(late_write, std::nullopt).value(), slurm.find(change.node));
  return accepted;
}

Task World::write(const Writer& writer, const Changes& changes, std::string& error) {
  for (const auto& change : changes) {
    const bool clears = change.kind == Change::Kind::clear_reason;
    Versions seen = writer.seen;
    Node fresh;
    const bool ends_power_up = change.kind == Change::Kind::end_power_up;
    if (clears || change.is_checked()) {
      const SlurmQuery query{.nodes = {change.node}};
      Result result;
      co_await read(query, result, seen);
      error = result.error;
      if (!result.view) co_return;
      fresh = std::move(result.view->nodes.front());
    }
    if (ends_power_up && !fresh.powering_up) continue;
    if (is_overtaken(change, fresh)) {
      error = overtaken;
      co_return;
    }
    if (change.basis) writer.seen[index_of(change.node)] = seen[index_of(change.node)];
    if (clears) {
      const Writer informed{writer.name, seen, writer.program};
      const Changes writes = clearing(fresh, change);
      co_await write(informed, writes, error);
      if (!error.empty()) co_return;
      continue;
    }
    co_await travel();
    at_each_request(true);
    const Loss loss = std::exchange(next_loss, Loss::none);
    const bool answers = slurm.up && !loses_message() && loss == Loss::none;
    if (answers || (slurm.up && (dice.one_in(2) || loss == Loss::answer))) {
      note("{} writes: {} {}{}", writer.name, change_names.at(static_cast<int>(change.kind)),
           change.node, answers ? "" : " (the answer is lost)");
      if (!apply(writer, change, fresh)) error = "Invalid node state specified";
    }
    if (!answers) {
      error = no_answer;
      co_await clock.sleep(dice.between(1s, 9s));
    }
    if (!error.empty()) co_return;
  }
  co_await travel();
}

}  // namespace sharedio::sim
