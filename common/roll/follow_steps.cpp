// A tray's way through a roll's steps. Each begins as a guard's command does: the claim is marked
// busy, every daemon stores that, and a reading taken afterwards shows the tray empty. Between two
// steps the mark is off, so that a reboot that a script has asked for is served there.
#include <fmt/core.h>

#include <algorithm>

#include "common/roll/tray_moves.h"

namespace sharedio {
namespace {

class StepFollower {
 public:
  explicit StepFollower(const TrayRound& at)
      : at_(at),
        rules_(at.round.rules),
        now_(at.round.now),
        progress_(at.memory.steps),
        is_off_(rules_.steps.leave_off(progress_.done)) {}

  Move run() {
    Move move = decide();
    if (move.state == TrayState::failed) progress_.begun = false;
    if (move.claim && !(progress_.begun && !progress_.result)) {
      move.claim->task.clear();
      move.claim->boots.clear();
      move.claim->limit = {};
    }
    move.steps = progress_;
    return move;
  }

 private:
  using Kind = RollStep::Kind;

  const RollStep& step() const { return rules_.steps.list.at(progress_.done); }
  std::string place() const { return rules_.steps.place_of(progress_.done); }
  bool is_through() const { return progress_.done == rules_.steps.list.size(); }

  Move decide() {
    const bool has_failed = at_.memory.state == TrayState::failed;
    if (has_failed && !is_through()) return fail(at_, at_.memory.detail);
    if (progress_.begun && step().kind != Kind::reboot) return follow_result();
    const auto taken = std::ranges::find_if(at_.tray.nodes, &NodeFacts::is_taken);
    if (taken != at_.tray.nodes.end())
      return at_rest(fail(at_, has_failed ? at_.memory.detail : taken->unfit));
    if (!is_off_) {
      auto move = await_boots(at_, progress_.begun ? step().nodes_in(at_.tray.names) : Names());
      if (move && move->state == TrayState::failed && progress_.begun)
        return fail_step({"failed: " + move->detail});
      if (move) return at_rest(std::move(*move));
    }
    if (progress_.begun) return finish();
    if (!is_through()) return prepare();
    if (now_ >= progress_.quiet_at) return check(at_);
    return keep_closed(at_, TrayState::checking, "a reset that its last step may have set off");
  }

  static Move at_rest(Move move) {
    move.claim.value().busy = false;
    return move;
  }

  Move hold(bool busy, const std::string& detail) const {
    const TrayState state = progress_.starts == 0         ? TrayState::draining
                            : step().kind == Kind::reboot ? TrayState::rebooting
                            : step().kind == Kind::check  ? TrayState::checking
                                                          : TrayState::working;
    Move move = keep_closed(at_, state, detail);
    Claim& claim = move.claim.value();
    claim.stage = ClaimStage::sealed;
    claim.busy = busy;
    claim.step = progress_.starts + (progress_.begun ? 0 : 1);
    claim.text = with_reason("is in " + without_slurms_marks(place()), rules_);
    return move;
  }

  // Why the step cannot start yet, or nothing.
  std::string obstacle() const {
    const TrayFacts& tray = at_.tray;
    const auto& last = at_.memory.claim;
    if (!last || !awaits_seal(at_.memory)) return place();
    for (const auto& facts : tray.nodes) {
      const Node& node = *facts.node;
      if (!at_.round.told.peers.contains(node.name)) return "the daemon of " + node.name;
      if (node.not_responding || node.boot_time == WallTime{})
        return node.name + " to report to Slurm";
    }
    if (!tray.empty()) return "a job that has landed on it";
    const Next next =
        advance(*last, {.tray = {tray.names.front(), {tray.names.begin() + 1, tray.names.end()}},
                        .peers = at_.round.told.peers,
                        .refused = {},
                        .host = *tray.nodes.front().node,
                        .empty = true});
    return next.step == SealStep::act ? "" : next.why.empty() ? place() : next.why;
  }

  Move prepare() {
    if (at_.round.pace == Pace::stopping) return hold(is_off_, place());
    const bool is_saved = progress_.starts > 0 || awaits_seal(at_.memory) ||
                          at_.round.uptime >= at_.memory.seal_watch.saved_at();
    if (!is_saved) return hold(false, "Slurm to save its seal");
    // A Power=off leaves no daemon to ask, and so may one that has got half way.
    const bool has_failed = progress_.result && !progress_.result->error.empty();
    const bool may_be_off = is_off_ || (step().kind == Kind::power_off && has_failed);
    const std::string why = may_be_off ? "" : obstacle();
    if (why.empty()) return start();
    Move move = hold(true, why);
    for (const auto& name : awaits_seal(at_.memory) ? at_.tray.names : Names()) {
      if (at_.round.told.peers.contains(name)) continue;
      move.to_ask.push_back(name);
      const auto report = at_.round.links.find(name);
      if (report != at_.round.links.end() && report->second.silent_for >= rules_.link_wait_time) {
        return at_rest(
            fail(at_, fmt::format("the daemon of {} does not answer, before {}", name, place())));
      }
    }
    return move;
  }

  Move start() {
    const Names nodes = step().nodes_in(at_.tray.names);
    progress_.begun = true;
    progress_.since = now_;
    progress_.result.reset();
    ++progress_.starts;
    if (!is_off_) progress_.mark = {};
    // A boot's time wavers by a second.
    for (const auto& facts : at_.tray.nodes) {
      if (!is_off_) progress_.mark = std::max(progress_.mark, facts.node->boot_time + 1s);
    }
    Move move = hold(step().kind != Kind::reboot, place());
    if (step().kind != Kind::task) return move;
    Claim& claim = move.claim.value();
    claim.task = step().task;
    claim.limit = step().timeout;
    for (const auto& name : claim.nodes)
      claim.boots.push_back(contains(nodes, name) ? at_.round.told.peers.at(name).boot : no_boot);
    return move;
  }

  Move follow_result() {
    if (!progress_.result) return hold(true, place());
    if (!progress_.result->error.empty()) return fail_step(*progress_.result);
    const auto dark = std::ranges::find(at_.tray.nodes, false, &NodeFacts::rebooted);
    if (step().kind != Kind::power_on || dark == at_.tray.nodes.end()) return finish();
    // The host boots first, and then its clients.
    if (now_ < progress_.since + step().takes + 2 * rules_.resume_timeout)
      return hold(false, dark->node->name + " to boot");
    return fail_step({fmt::format("failed: {} has not come up", dark->node->name)});
  }

  Move fail_step(const StepResult& result) const {
    Move move = fail(at_, place() + " " + result.error);
    move.claim.value().busy = result.may_go_on && step().may_reset();
    return move;
  }

  Move finish() {
    const RollStep& last = step();
    Move move = hold(rules_.steps.leave_off(progress_.done + 1), place());
    if (last.kind == Kind::task || last.kind == Kind::run)
      progress_.quiet_at = now_ + rules_.reset_wait_time;
    if (last.kind == Kind::power_on ||
        (last.kind == Kind::reboot && last.side != RollStep::Side::clients))
      progress_.quiet_at = {};
    ++progress_.done;
    progress_.begun = false;
    progress_.since = now_;
    if (is_through()) move.claim.value().text = with_reason("awaits its check", rules_);
    return move;
  }

  const TrayRound& at_;
  const RollRules& rules_;
  WallTime now_;
  StepProgress progress_;
  bool is_off_;
};

}  // namespace

Move follow_steps(const TrayRound& at) { return StepFollower(at).run(); }

}  // namespace sharedio
