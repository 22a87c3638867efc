// sharedio stress
#include <fmt/core.h>

#include <set>

#include "common/cli/diagnose/stress_peer.h"
#include "common/cli/diagnose/stress_plan.h"
#include "common/cli/gather.h"
#include "common/cli/output.h"
#include "common/cli/registry.h"
#include "common/cli/selection.h"
#include "common/core/error.h"
#include "common/core/hold.h"
#include "common/core/hostlist.h"
#include "common/ipc/json.h"
#include "common/os/file.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "common/os/subprocess.h"
#include "common/slurm/slurm.h"

namespace sharedio {

SHAREDIO_JSON(Trial, node, partner, port, rate, gbps, errors_before, errors_after, celsius_before,
              celsius_after, drops, failure)

namespace {

constexpr std::size_t max_plan_size = std::size_t{32} << 20;
constexpr int max_seconds = 86'400;
constexpr std::chrono::minutes time_to_spare = 3min;

struct StressOptions {
  Names nodes;
  Load load;
  int wait = 60;
  Names srun;
  std::string cable;
  bool peer = false;
  bool dry_run = false;
  bool json = false;
};

std::chrono::minutes time_limit(const Load& load) {
  return std::chrono::ceil<std::chrono::minutes>(std::chrono::seconds(load.seconds)) +
         time_to_spare;
}

Names srun_command(const Round& round, const StressOptions& options) {
  Names nodes;
  for (const auto& [listener, caller] : round) nodes.insert(nodes.end(), {listener, caller});
  Names command{"srun",
                "--job-name=sharedio-stress",
                "--nodelist=" + compress_hostlist(nodes),
                fmt::format("--nodes={}", nodes.size()),
                "--ntasks-per-node=1",
                "--exclusive",
                "--chdir=/",
                fmt::format("--immediate={}", std::max(options.wait, 1)),
                fmt::format("--time={}", time_limit(options.load).count())};
  command.insert(command.end(), options.srun.begin(), options.srun.end());
  command.insert(command.end(), {installed_path("bin/sharedio"), "--config",
                                 std::filesystem::absolute(config_path()), "stress", "--peer",
                                 fmt::format("--seconds={}", options.load.seconds),
                                 fmt::format("--size={}", options.load.bytes),
                                 fmt::format("--tcp-port={}", options.load.tcp_port)});
  if (!options.load.port.empty()) command.push_back("--port=" + options.load.port);
  return command;
}

void run_round(const Round& round, const StressOptions& options, const NodeIndex& index,
               std::vector<Trial>& trials) {
  std::string plan;
  for (const auto& [listener, caller] : round) {
    const std::string& address = index.at(listener)->address;
    plan += fmt::format("{} {} {}\n", listener, address.empty() ? listener : address, caller);
  }
  const auto deadline =
      std::chrono::seconds(options.wait) + time_limit(options.load) + time_to_spare;
  const Outcome outcome = run(srun_command(round, options), deadline, plan);
  const std::size_t before = trials.size();
  // A site's task prolog may print lines of its own.
  for (const auto line : split(outcome.output, '\n')) {
    const Json result = Json::parse(line, nullptr, false);
    if (result.is_object() && result.contains("partner")) trials.push_back(result.get<Trial>());
  }
  if (trials.size() == before) throw std::runtime_error("srun " + outcome.describe());
  if (!outcome.ok()) log("srun {}", outcome.describe());
}

template <typename Number>
std::string from_to(std::optional<Number> before, std::optional<Number> after) {
  return before && after ? fmt::format("{} -> {}", *before, *after) : std::string();
}

int show_results(const std::vector<StressResult>& results, bool json) {
  Json entries = Json::array();
  Names outliers;
  std::vector<Names> rows{{"NODE", "PORT", "RATE", "PARTNER", "GBIT/S", "ERRORS", "CELSIUS"}};
  for (const auto& [trial, faults] : results) {
    entries.emplace_back(trial)["faults"] = faults;
    if (!faults.empty()) outliers.push_back(trial.node);
    rows.push_back({trial.node, trial.port, trial.rate, trial.partner,
                    trial.gbps ? fmt::format("{:.2f}", *trial.gbps) : "",
                    from_to(trial.errors_before, trial.errors_after),
                    from_to(trial.celsius_before, trial.celsius_after)});
  }
  if (json) {
    print_json({{"nodes", std::move(entries)}, {"outliers", outliers}});
  } else {
    print_table(rows);
    for (const auto& [trial, faults] : results) {
      if (!faults.empty()) fmt::print("{} {}\n", trial.node, printable(join(faults, "; ")));
    }
    if (outliers.empty()) fmt::print("No outliers.\n");
  }
  return outliers.empty() ? exit_ok : exit_fault;
}

int show_plan(const std::vector<Round>& rounds, const StressOptions& options) {
  Json entries = Json::array();
  for (const auto& round : rounds) {
    const Names command = srun_command(round, options);
    Json pairs = Json::array();
    if (!options.json) fmt::print("would run {}\n", printable(join(command, " ")));
    for (const auto& [listener, caller] : round) {
      pairs.push_back(Names{listener, caller});
      if (!options.json) fmt::print("  {} with {}\n", listener, caller);
    }
    entries.push_back({{"command", command}, {"pairs", std::move(pairs)}});
  }
  if (options.json) print_json({{"rounds", std::move(entries)}});
  return exit_ok;
}

int stress(const StressOptions& options) {
  if (options.load.seconds < 1 || options.load.seconds > max_seconds) {
    throw InputError(fmt::format("--seconds takes 1 to {}", max_seconds));
  }
  if (options.load.tcp_port < 1 || options.load.tcp_port > UINT16_MAX) {
    throw InputError("--tcp-port takes 1 to 65535");
  }
  if (options.load.bytes < 1) throw InputError("--size takes 1 or more");
  if (options.peer) {
    const char* const node = std::getenv("SLURMD_NODENAME");
    if (node == nullptr) throw InputError("--peer is for srun to run");
    const std::string plan = read_descriptor(STDIN_FILENO, "the plan", max_plan_size);
    print_json(load_link(node, plan, options.load));
    return exit_ok;
  }
  if (options.nodes.empty()) throw InputError("name the nodes to load");
  split_selection(options.nodes);
  const Config config = config_or_none();
  const SlurmView view = read_slurm({.all_nodes = true, .settings = true});
  const Names nodes = select_nodes(options.nodes, view);
  if (nodes.size() < 2) throw InputError("a link is loaded from both ends: name two nodes or more");
  const NodeIndex index = index_nodes(view);
  Names closed;
  std::ranges::copy_if(nodes, std::back_inserter(closed), [&](const std::string& name) {
    return index.at(name)->drained() || index.at(name)->down;
  });
  if (!closed.empty()) {
    const bool is_unfit = std::ranges::any_of(closed, [&](const std::string& name) {
      return record_of(*index.at(name)).value_or(Record()).cause == Cause::health;
    });
    throw std::runtime_error(
        "Slurm starts no job on a node that is drained or down: " + compress_hostlist(closed) +
        (is_unfit ? ". Once its link is repaired, run sharedio clear first" : ""));
  }
  const auto rounds =
      options.cable.empty()
          ? rounds_by_island(nodes, config)
          : std::vector<Round>{round_across(options.cable, options.load.port, nodes, config, view)};
  std::set<std::string> paired;
  for (const auto& round : rounds) {
    for (const auto& [listener, caller] : round) paired.insert({listener, caller});
  }
  Names loaded;
  Names alone;
  for (const auto& node : nodes) (paired.contains(node) ? loaded : alone).push_back(node);
  if (loaded.empty())
    throw InputError("name nodes of two adapters on one island: no other pair loads a cable");
  if (!alone.empty() && options.cable.empty())
    log("left out, with no other adapter on their island: {}", compress_hostlist(alone));
  if (options.dry_run) return show_plan(rounds, options);
  std::vector<Trial> trials;
  for (const auto& round : rounds) run_round(round, options, index, trials);
  return show_results(judge_trials(loaded, trials, config), options.json);
}

const Registration stress_command(
    "stress", "Load the links in pairs, and name the outliers", [](Command command) {
      auto& options = command.options<StressOptions>();
      command.add("nodes", options.nodes, "Host lists, partitions or ALL");
      command.add("--seconds", options.load.seconds, "How long each of the two rounds lasts");
      command.add("--size", options.load.bytes, "The size of a message, in bytes");
      command.add("--port", options.load.port, "The port, such as mlx5_0/1 (default: the first)");
      command.add("--cable", options.cable, "Load only this one, such as leaf1:33");
      command.add("--tcp-port", options.load.tcp_port, "Where the pairs meet over Ethernet");
      command.add("--wait", options.wait, "Seconds to wait for the nodes to be free");
      command.add("--srun", options.srun, "An option for srun, such as --srun=--reservation=test");
      command.add("--peer", options.peer, "Be one node's side (what srun runs)");
      command.add("--dry-run", options.dry_run, "Show the pairs and commands, and run nothing");
      command.add("--json", options.json, "Print JSON");
      command.action([&options] { return stress(options); });
    });

}  // namespace
}  // namespace sharedio
