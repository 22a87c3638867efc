// Tries every way to place a few events in a claim, on the simulated tray with the shipped
// programs. docs/development/simulation.md has the bounds.
//
// A story is run with nothing left to chance, and notes each moment at which something changes.
// Each event is then tried just before and just after each of these, and so on for the next event.
#include <fmt/core.h>

#include <array>
#include <set>

#include "common/arguments/command.h"
#include "tests/sim/shift.h"

namespace sharedio::sim {
namespace {

using Kind = Change::Kind;

constexpr int client = 1;
constexpr Duration beginning = 3s;
// The queue is full until then, and no event comes later.
constexpr Duration end_of_jobs = 40s;
constexpr Duration fault_length = 9s;

enum class Event {
  reboot,
  reboot_to_down,
  guard,
  service,
  power,
  roll,
  resume_host,
  resume_client,
  drain_host,
  drain_client,
  cancel,
  host_daemon_dies,
  client_daemon_dies,
  controller_crashes,
  partners_are_cut_off,
  write_is_lost,
  answer_is_lost,
};
constexpr int claim_count = static_cast<int>(Event::resume_host);
constexpr int event_count = static_cast<int>(Event::answer_is_lost) + 1;

bool is_claim(Event event) { return static_cast<int>(event) < claim_count; }

struct Placed {
  Event event = Event::reboot;
  Duration time{};
};
using Story = std::vector<Placed>;

const std::array sites{
    Setup{.nodes = {"host", "client"}},
    Setup{.nodes = {"host", "client"}, .return_to_service = 2, .is_24_11 = true},
    Setup{.nodes = {"host", "client"}, .return_to_service = 1, .reboot_from_controller = true},
};

// An admin's `scontrol` fails while slurmctld is away.
void tell_slurm(World& world, Event event, const std::string& reason) {
  if (!world.slurm.up) return;
  if (event == Event::reboot) world.ask_reboot(host, false, NextState::none, "");
  if (event == Event::reboot_to_down) world.ask_reboot(host, true, NextState::down, reason);
  if (event == Event::resume_host) world.update({Kind::resume, "host"});
  if (event == Event::resume_client) world.update({Kind::resume, "client"});
  if (event == Event::drain_host) world.update({Kind::drain, "host", reason});
  if (event == Event::drain_client) world.update({Kind::drain, "client", reason});
}

Task happen(World& world, Shift& shift, Event event) {
  using enum Event;
  tell_slurm(world, event, fmt::format("admin-{}.", world.clock.now().count()));
  if (event == guard) co_await shift.sharedio("guard host -- flash");
  if (event == power) co_await shift.sharedio("power cycle host");
  if (event == roll) co_await shift.sharedio("reboot --lease 20 ALL");
  if (event == cancel) co_await shift.sharedio("cancel host");
  if (event == service) {
    co_await shift.sharedio("service start --reason fan host");
    co_await world.clock.sleep(5s);
    co_await shift.sharedio("service end host");
  }
  if (event == host_daemon_dies) co_await shift.kill_daemon(host, fault_length);
  if (event == client_daemon_dies) co_await shift.kill_daemon(client, fault_length);
  if (event == controller_crashes && world.slurm.up) co_await shift.stop_controller(false, 3s);
  if (event == partners_are_cut_off) co_await shift.cut_off(client, fault_length);
  if (event == write_is_lost || event == answer_is_lost) {
    world.is_troubled = true;
    world.next_loss = event == write_is_lost ? World::Loss::request : World::Loss::answer;
  }
}

struct Run {
  std::set<Duration> moments;  // After the story's last event.
  std::string violation;
  std::string trace;
  Tally tally;
};

Run play(const Setup& site, const Story& story, Tracing tracing) {
  World world(site, Dice::calm(), tracing);
  Shift shift(world);
  Run run;
  world.at_each_change = [&] {
    for (const Duration moment : {world.clock.now() - 1ms, world.clock.now() + 1ms}) {
      if (moment > story.back().time && moment < end_of_jobs) run.moments.insert(moment);
    }
  };
  try {
    world.job_odds = 1;
    for (const auto& [event, time] : story) {
      world.clock.run_until(time);
      shift.start(happen(world, shift, event), 0s);
    }
    while (world.clock.now() < end_of_jobs && !shift.is_calm())
      world.clock.run_until(world.clock.now() + 2s);
    world.at_each_change = [] {};
    shift.come_to_rest();
  } catch (const std::exception& error) {
    run.violation = error.what();
  }
  run.trace = std::move(world.trace);
  run.tally = world.referee.tally;
  return run;
}

// As --replay takes it: the site, and then each event and its time in ms.
std::string format_story(std::size_t site, const Story& story) {
  std::string text = std::to_string(site);
  for (const auto& [event, time] : story)
    text += fmt::format(",{}@{}", static_cast<int>(event), time.count());
  return text;
}

struct Options {
  int events = 1;
  int part = 0;
  int parts = 1;
  bool keep_going = false;
  std::string replay;
};

int replay(const std::string& text) {
  const auto words = split(text, ',');
  Story story;
  for (std::size_t i = 1; i < words.size(); ++i) {
    const auto pair = split(words[i], '@');
    story.push_back({static_cast<Event>(parse_number<int>(pair.front()).value()),
                     Duration(parse_number<long>(pair.back()).value())});
  }
  const Run run =
      play(sites.at(parse_number<std::size_t>(words.front()).value()), story, Tracing::full);
  fmt::print("{}story {}: {}\n", run.trace, text,
             run.violation.empty() ? "the guarantees hold" : run.violation);
  return run.violation.empty() ? exit_ok : exit_fault;
}

class Search {
 public:
  explicit Search(const Options& options) : options_(options) {}

  int run() {
    for (site_ = 0; site_ < sites.size(); ++site_) {
      for (int claim = 0; claim < claim_count; ++claim) {
        if (!explore({{static_cast<Event>(claim), beginning}})) return exit_fault;
      }
    }
    fmt::print("{} stories, of which {} break a guarantee\n", stories_, failures_);
    for (std::size_t i = 0; i < race_names.size(); ++i)
      fmt::print("  {} met the race {}\n", total_.races[i], race_names[i]);
    return failures_ == 0 ? exit_ok : exit_fault;
  }

 private:
  // False at the first failure, unless we are to keep going.
  bool explore(const Story& story) {
    if (story.size() == 2 && branches_++ % options_.parts != options_.part) return true;
    const Run run = play(sites.at(site_), story, Tracing::none);
    ++stories_;
    for (std::size_t i = 0; i < race_names.size(); ++i) total_.races[i] += run.tally.races[i];
    if (!run.violation.empty()) {
      ++failures_;
      if (!options_.keep_going) return replay(format_story(site_, story)) == exit_ok;
      fmt::print("story {}: {}\n", format_story(site_, story), run.violation);
      return true;
    }
    if (std::ssize(story) > options_.events) return true;
    const bool has_rival = std::ranges::count_if(story, is_claim, &Placed::event) == 2;
    Story longer = story;
    longer.emplace_back();
    for (const Duration moment : run.moments) {
      for (int event = has_rival ? claim_count : 0; event < event_count; ++event) {
        longer.back() = {static_cast<Event>(event), moment};
        if (!explore(longer)) return false;
      }
    }
    return true;
  }

  const Options& options_;
  std::size_t site_ = 0;
  long branches_ = 0;
  long stories_ = 0;
  long failures_ = 0;
  Tally total_;
};

}  // namespace
}  // namespace sharedio::sim

int main(int argc, char** argv) {
  using namespace sharedio;
  ::setenv("TERM", "dumb", 1);  // A roll would draw its board.
  return Command::main(
      argc, argv, "Tries every placing of a few events in a claim.", [](Command program) {
        auto& options = program.options<sim::Options>();
        program.add("--events", options.events, "How many follow the first claim");
        program.add("--parts", options.parts, "Deal the first events out to so many processes");
        program.add("--part", options.part, "Which of those this is, from 0");
        program.add("--keep-going", options.keep_going, "List the failures, with no trace");
        program.add("--replay", options.replay, "Print the trace of this story");
        program.action([&options] {
          return options.replay.empty() ? sim::Search(options).run() : sim::replay(options.replay);
        });
      });
}
