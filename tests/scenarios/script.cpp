#include "tests/scenarios/script.h"

#include <csignal>
#include <map>

#include "common/core/drain.h"
#include "tests/sim/world.h"

namespace sharedio::sim {
namespace {

using Kind = Change::Kind;

constexpr Duration longest_wait = 10min;

class Line {
 public:
  explicit Line(std::string_view text) : text_(text) {
    for (const auto word : split(text, ' ')) words_.emplace_back(word);
  }

  // What follows these first words, if it has them.
  std::optional<std::string> after(std::string_view start) const {
    if (!text_.starts_with(start)) return std::nullopt;
    return std::string(trim(text_.substr(start.size())));
  }
  bool has(std::string_view word) const { return contains(words_, word); }
  // That of `key=value`, or empty.
  std::string value(const std::string& key) const {
    for (const auto& word : words_) {
      if (word.starts_with(key + "=")) return word.substr(key.size() + 1);
    }
    return {};
  }
  const std::string& last() const { return words_.back(); }

 private:
  std::string_view text_;
  Names words_;
};

Setup setup_from(const Line& line) {
  const std::map<std::string, ClientPolicy> policies{{"", ClientPolicy::drain},
                                                     {"reboot", ClientPolicy::reboot},
                                                     {"power-off", ClientPolicy::power_off}};
  return {.nodes = {"host", "client"},
          .return_to_service = parse_number<int>(line.value("ReturnToService")).value_or(0),
          .is_24_11 = line.has("24.11"),
          .idle_on_node_suspend = line.has("idle_on_node_suspend"),
          .slurmd_timeout = 1s * parse_number<int>(line.value("SlurmdTimeout")).value_or(3600),
          .policy = policies.at(line.value("ClientPolicy")),
          .backfill = line.has("Backfill=yes"),
          .reboot_from_controller = line.has("reboot_from_controller"),
          .power_saving = line.has("power_saving")};
}

class Player {
 public:
  explicit Player(const Setup& setup) : world_(setup, Dice::calm(), Tracing::story) {
    world_.clock.run_until(3s);
    world_.trace.clear();
  }

  // Returns what has happened meanwhile.
  std::string play(const Line& line) {
    if (const auto words = line.after("$ ")) {
      command(Line(*words));
    } else if (const auto fault = line.after("! ")) {
      inject(Line(*fault));
    } else if (const auto text = line.after("wait for ")) {
      run_until([&] { return contains(world_.trace, *text); }, "that does not happen");
    } else if (const auto seconds = line.after("wait ")) {
      world_.clock.run_until(world_.clock.now() + 1s * parse_number<int>(*seconds).value());
    } else if (line.after("rest")) {
      rest();
    } else {
      throw std::runtime_error("no such line");
    }
    return std::exchange(world_.trace, {});
  }

  const std::string& unfinished_story() const { return world_.trace; }

 private:
  int node(const std::string& name) const {
    const int index = world_.index_of(name);
    if (index == world_.size()) throw std::runtime_error("no such node: " + name);
    return index;
  }

  void run_until(const std::function<bool()>& is_done, const char* otherwise) {
    const Duration give_up = world_.clock.now() + longest_wait;
    while (!is_done()) {
      if (world_.clock.now() > give_up)
        throw std::runtime_error(otherwise != nullptr ? otherwise : world_.referee.unrest());
      world_.clock.run_until(world_.clock.now() + 1ms);
    }
  }

  void rest() {
    world_.suspends = false;
    run_until([&] { return world_.slurm.jobs.empty() && world_.referee.unrest().empty(); },
              nullptr);
  }

  void command(const Line& line) {
    bool accepted = true;
    if (const auto words = line.after("sharedio ")) {
      world_.sharedio(*words);
    } else if (line.after("sbatch ")) {
      Names nodes;
      for (const auto name : split(line.last(), ','))
        nodes.push_back(world_.name(node({name.begin(), name.end()})));
      world_.submit(nodes, line.has("--reboot"),
                    1s * parse_number<int>(line.value("seconds")).value());
    } else if (line.after("scontrol reboot ")) {
      const std::map<std::string, NextState> states{
          {"", NextState::none}, {"down", NextState::down}, {"resume", NextState::resume}};
      accepted = world_.ask_reboot(node(line.last()), line.has("ASAP"),
                                   states.at(line.value("nextstate")), line.value("reason"));
    } else if (line.after("scancel ")) {
      accepted = world_.cancel_job(parse_number<JobId>(line.last()).value());
    } else if (line.after("scontrol suspend ")) {
      world_.slurm.set_state(parse_number<JobId>(line.last()).value(), JobState::suspended);
    } else if (line.after("scontrol update ")) {
      const std::map<std::string, Kind> kinds{{"resume", Kind::resume},
                                              {"drain", Kind::drain},
                                              {"down", Kind::down},
                                              {"power_up", Kind::power_up}};
      accepted = world_.update({kinds.at(line.value("state")),
                                world_.name(node(line.value("nodename"))), line.value("reason")});
    } else {
      throw std::runtime_error("no such command");
    }
    if (!accepted) world_.tell_story("Slurm refuses");
  }

  void inject(const Line& line) {
    world_.is_troubled = true;
    const bool mends = line.has("mend");
    const auto machine = [&]() -> Machine& { return world_.machines[node(line.last())]; };
    if (line.has("slurmctld")) {
      line.has("start") ? world_.start_controller() : world_.stop_controller(line.has("stop"));
    } else if (line.has("daemon")) {
      line.has("start") ? world_.start_daemon(node(line.last()))
                        : world_.kill_daemon(node(line.last()));
    } else if (line.after("kill sharedio ")) {
      for (auto& program : world_.programs) {
        if (program.is(line.last())) world_.signal(program, SIGKILL);
      }
    } else if (line.after("crash ")) {
      world_.referee.on_fault(node(line.last()));
      world_.crash(node(line.last()));
    } else if (line.has("tray")) {
      line.has("pull") ? world_.pull_tray() : world_.put_tray_back(true);
    } else if (line.has("network")) {
      machine().cut_off = !mends;
    } else if (line.has("BMC")) {
      machine().bmc_fault = !mends;
    } else if (line.has("memory")) {
      world_.set_memory(node(line.last()), mends);
    } else if (line.has("cable")) {
      world_.set_cable(node(line.last()), mends);
    } else if (line.after("replace the Comment of ")) {
      Node& replaced = world_.slurm.nodes[node(line.last())];
      replaced.hold = replaced.ports = "";
      replaced.claims.clear();
    } else if (line.after("overwrite the next note of ports")) {
      world_.overwrites_ports = true;
    } else if (line.after("lose the next write")) {
      world_.next_loss = World::Loss::request;
    } else if (line.after("write late to ")) {
      const Node& held = world_.slurm.nodes[node(line.last())];
      world_.late_write = put_record(held, record_of(held).value());
    } else if (line.has("check")) {
      world_.check_fails = !mends;
    } else {
      throw std::runtime_error("no such fault");
    }
  }

  World world_;
};

std::string indented(const std::string& story) {
  std::string text;
  for (const auto line : split(story, '\n')) {
    if (!line.empty()) text += fmt::format("    {}\n", line);
  }
  return text;
}

}  // namespace

std::string play(const std::string& script) {
  std::optional<Player> player;
  std::string result;
  int number = 0;
  for (const auto text : split(trim(script), '\n')) {
    ++number;
    if (text.starts_with(' ')) continue;
    result += fmt::format("{}\n", text);
    if (text.empty() || text.starts_with('#')) continue;
    const Line line(text);
    const bool is_site = !player && line.after("site ");
    if (!player) player.emplace(setup_from(is_site ? line : Line("")));
    try {
      if (!is_site) result += indented(player->play(line));
    } catch (const std::exception& error) {
      throw std::runtime_error(fmt::format("line {}: {}\n{}{}", number, error.what(), result,
                                           indented(player->unfinished_story())));
    }
  }
  return result;
}

}  // namespace sharedio::sim
