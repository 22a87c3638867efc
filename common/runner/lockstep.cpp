#include "common/runner/lockstep.h"

#include <algorithm>
#include <utility>

#include "common/core/hostlist.h"
#include "common/core/node_index.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "common/os/parallel.h"
#include "common/protocol/agent.h"
#include "common/protocol/request.h"
#include "common/runner/background.h"
#include "common/runner/patience.h"
#include "common/runner/perform.h"
#include "common/runner/shared_reading.h"
#include "common/runner/tray_claims.h"
#include "common/slurm/slurm.h"

namespace sharedio {
namespace {

// Starting a helper costs more than a write, so the writes of a round are dealt out to this many.
constexpr std::size_t max_writers = 16;
// Power commands end one by one. For this long, those that have ended wait for the others.
constexpr Duration straggler_patience = 3s;

bool clock_runs(const Memory& memory) {
  const Phase phase = memory.request.phase;
  return memory.gate_called || is_at_gate(phase) || phase == Phase::handing_back;
}

class Lockstep {
 public:
  Lockstep(const Config& config, const Names& hosts, const Rebooter& reboot)
      : settings_(config.settings), reboot_(reboot) {
    const Now start = now();
    for (const auto& host : hosts) {
      Rules rules = rules_for(config.for_node(host));
      rules.on_controller = true;
      rules.backfill = false;
      rules.gate_id = new_claim_id();
      Member member{.agent = Agent(rules, {}), .last_success = start.uptime};
      member.agent.on_gate(start);
      members_.emplace(host, std::move(member));
    }
  }

  // Writes go before looks, so that a host with one more write does not fall a reading behind.
  bool run() {
    while (!members_.empty()) {
      collect_commands();
      const Uptime wake = take_steps();
      start_commands();
      if (members_.empty() || write() || look()) continue;
      const Duration most = commands_.empty() ? slurm_retry : Background::poll_interval;
      sleep_for(std::min(wake - now().uptime, most));
    }
    keep_telling(settings_, untold_, ended_, left_);
    return ok_;
  }

 private:
  struct Member {
    Agent agent;
    Uptime last_success{};
    std::optional<Step> step;  // Handed out, and not done yet.
    bool write_failed = false;
  };

  template <typename Kind>
  std::map<std::string, Kind> steps_of_kind() const {
    std::map<std::string, Kind> steps;
    for (const auto& [host, member] : members_) {
      const Kind* step = member.step ? std::get_if<Kind>(&*member.step) : nullptr;
      if (step != nullptr) steps.emplace(host, *step);
    }
    return steps;
  }

  // Whether this host still needs us. All get the same time, which keeps their timers together.
  static bool take_step(Member& member, Now time, Uptime& wake) {
    Agent& agent = member.agent;
    if (agent.memory().request.started) return false;
    if (time.uptime - member.last_success >= slurm_patience) return false;
    Step step = agent.next(time);
    if (const auto* sleep = std::get_if<Sleep>(&step)) {
      wake = std::min(wake, sleep->until);
      const Request& request = agent.memory().request;
      const bool is_unsaved =
          (request.phase == Phase::waiting || request.phase == Phase::failed) && !request.saved;
      // Nobody else would end a seal of ours that a crash of the controller has brought back.
      const Claim seal = own_claim(agent.memory());
      return clock_runs(agent.memory()) || is_unsaved || seal.sealed() ||
             (seal.n > 0 && !agent.is_settled());
    }
    member.step = std::move(step);
    return true;
  }

  // Gives each member that has no step its next, or lets it go. Returns when a sleeper wakes.
  Uptime take_steps() {
    const Now time = now();
    Uptime wake = never;
    Names leaving;
    for (auto& [host, member] : members_) {
      try {
        if (member.step || take_step(member, time, wake)) continue;
      } catch (const std::exception& error) {
        log("{}: {}", host, error.what());
        ok_ = false;
      }
      leaving.push_back(host);
    }
    leave(leaving);
    return wake;
  }

  void leave(const Names& hosts) {
    std::ranges::copy(addresses(hosts).nodes, std::back_inserter(left_.nodes));
    std::vector<Tray> trays;
    for (const auto& host : hosts) {
      const Agent& agent = members_.at(host).agent;
      if (const Memory& memory = agent.memory(); !memory.request.started) {
        trays.push_back(agent.rules().tray);
        // The daemons have stored our seal, and a crash of the controller may lose its end.
        if (const Claim own = own_claim(memory); own.n > 0 && !own.live()) ended_[host] = {own};
        ok_ = ok_ && memory.request.phase != Phase::failed && !clock_runs(memory);
      }
      members_.erase(host);
    }
    std::ranges::move(tell_hosts(settings_, trays, ended_, left_), std::back_inserter(untold_));
  }

  SlurmView addresses(const Names& hosts) const {
    SlurmView view;
    for (const auto& host : hosts) {
      std::ranges::copy(members_.at(host).agent.view().nodes, std::back_inserter(view.nodes));
    }
    return view;
  }

  void finish(std::map<std::string, Result>&& results) {
    const Now time = now();
    std::map<std::string, Names> hosts_by_error;
    for (auto& [host, result] : results) {
      Member& member = members_.at(host);
      if (result.error.empty()) member.last_success = time.uptime;
      if (!result.error.empty() && !result.error.ends_with(overtaken))
        hosts_by_error[result.error].push_back(host);
      member.step.reset();
      member.agent.done(std::move(result), time);
    }
    for (const auto& [error, hosts] : hosts_by_error)
      log("{}: {}", compress_hostlist(hosts), error);
  }

  Names awaiting_a_turn() const {
    Names hosts;
    for (const auto& [host, member] : members_) {
      const auto& step = member.step;
      const bool is_command =
          step && (std::holds_alternative<Power>(*step) || std::holds_alternative<Reset>(*step));
      if (is_command && !commands_.runs(host)) hosts.push_back(host);
    }
    return hosts;
  }

  // While a seal stands, its tray is still empty. But a host may have booted by itself, or an admin
  // may have cancelled, and then jobs run again. Such a host is refused, and leaves the list.
  void check_seals(Names& hosts) {
    const SlurmView view = with_patience([&] { return read_slurm({.nodes = hosts}); });
    const NodeIndex nodes = index_nodes(view);
    std::map<std::string, Result> refusals;
    for (const auto& host : hosts) {
      const Member& member = members_.at(host);
      const Node* node = nodes.contains(host) ? nodes.at(host) : nullptr;
      const Claims claims = claims_in_force({}, nullptr, node);
      const Claim* seal = find_claim(claims, member.agent.memory().own_claim);
      if (seal == nullptr || !seal->sealed()) {
        refusals[host].error = "its seal ended while it waited for other hosts' commands";
      }
    }
    std::erase_if(hosts, [&](const auto& host) { return refusals.contains(host); });
    finish(std::move(refusals));
  }

  // A BMC may hang, so no other host's step waits for a command to end.
  void start_commands() {
    Names hosts = awaiting_a_turn();
    const bool have_waited = std::exchange(has_queue_, hosts.size() > commands_.room());
    hosts.resize(std::min(hosts.size(), commands_.room()));
    if (have_waited && !hosts.empty()) check_seals(hosts);
    for (const auto& host : hosts) {
      const Caller caller{.settings = settings_, .addresses = addresses({host})};
      commands_.start(host, [this, host, caller, step = members_.at(host).step] {
        const auto* power = std::get_if<Power>(&step.value());
        if (power == nullptr) return reboot_({host});
        if (const Result result = perform(*power, caller); !result.error.empty())
          throw std::runtime_error(result.error);
      });
    }
  }

  void collect_commands() {
    std::map<std::string, Result> results;
    for (auto& [host, error] : commands_.collect()) results[host].error = std::move(error);
    finish(std::move(results));
  }

  // A helper stops at its first failure, which then counts for every host that it wrote for. Each
  // reads Slurm, and next writes alone, so that one bad write cannot keep the others from theirs.
  bool write() {
    const auto writes = steps_of_kind<Write>();
    std::vector<Names> batches(max_writers);
    std::size_t turn = 0;
    for (const auto& entry : writes) {
      const bool alone = members_.at(entry.first).write_failed;
      (alone ? batches.emplace_back() : batches[turn++ % max_writers]).push_back(entry.first);
    }
    std::erase_if(batches, [](const Names& hosts) { return hosts.empty(); });
    std::vector<Result> outcomes(batches.size());
    in_parallel(batches.size(), [&](std::size_t i) {
      Write all;
      for (const auto& host : batches[i]) {
        std::ranges::copy(writes.at(host).changes, std::back_inserter(all.changes));
      }
      outcomes[i] = perform(all);
    });
    std::map<std::string, Result> results;
    for (std::size_t i = 0; i < batches.size(); ++i) {
      for (const auto& host : batches[i]) {
        members_.at(host).write_failed = !outcomes[i].error.empty();
        results[host] = outcomes[i];
      }
    }
    finish(std::move(results));
    return !writes.empty();
  }

  // The looks are fixed first, then every peer is called, and only then is Slurm read. So each
  // agent gets a reading that began after it asked, and after its own peers had answered.
  bool look() {
    const auto looks = steps_of_kind<Look>();
    if (looks.empty()) return false;
    const bool awaits_stragglers = now().uptime < last_look_ + straggler_patience;
    if (awaits_stragglers && !steps_of_kind<Power>().empty()) return false;
    Names hosts;
    std::map<std::string, SlurmQuery> queries;
    for (const auto& [host, look] : looks) {
      hosts.push_back(host);
      if (look.query) queries.emplace(host, *look.query);
    }
    auto results = call_peers_of(looks, settings_, addresses(hosts));
    read_for_all(
        queries, [](const SlurmQuery& query) { return read_slurm(query); }, results);
    finish(std::move(results));
    last_look_ = now().uptime;
    return true;
  }

  const Settings& settings_;
  const Rebooter& reboot_;
  std::map<std::string, Member> members_;  // By host.
  SlurmView left_;                         // The nodes of those that have left,
  TrayClaims ended_;                       // the seals that they have ended,
  std::vector<Tray> untold_;               // and the trays whose host has not heard of that.
  Background commands_;
  bool has_queue_ = false;  // Some command could not start as soon as it was decided on.
  Uptime last_look_{};
  bool ok_ = true;
};

}  // namespace

bool act_for_hosts(const Config& config, const Names& hosts, const Rebooter& reboot) {
  return Lockstep(config, hosts, reboot).run();
}

}  // namespace sharedio
