#include "common/fabric/discovery.h"

#include <fmt/core.h>

#include <cstdint>

#include "common/core/error.h"
#include "common/core/hostlist.h"
#include "common/os/machine.h"
#include "common/os/subprocess.h"
#include "common/topology/cursor.h"
#include "common/topology/dump.h"

namespace sharedio {
namespace {

void note_unanswered(const char* what, const std::set<std::string>& devices, Names& gaps) {
  if (devices.empty()) return;
  gaps.push_back(fmt::format("no {} came from {}", what,
                             printable(join({devices.begin(), devices.end()}, ", "), 300)));
}

// False if the line has no answer.
template <typename Number, std::size_t count>
bool take_answer(std::string_view line, std::array<Number, count>& numbers) {
  topology::Cursor cursor(line);
  return std::ranges::all_of(numbers, [&](Number& number) { return cursor.take_number(number); });
}

}  // namespace

Sweeper::Sweeper(const std::string& port, Duration deadline)
    : name_(port.empty() ? "discovery" : "discovery from " + port),
      device_(port.substr(0, port.find('/'))),
      number_(contains(port, "/") ? port.substr(port.find('/') + 1) : "0"),
      deadline_(deadline) {
  if (!port.empty() && (!is_node_name(device_) || !parse_number<std::uint8_t>(number_))) {
    throw InputError(
        fmt::format("'{}' is not a port like mlx5_0 or mlx5_0/1", printable(port, 60)));
  }
}

topology::Fabric Sweeper::discover(sweep::Readings& readings) const {
  const Outcome outcome =
      run({installed_path("libexec/sharedio/sharedio-discover"), device_, number_}, deadline_);
  if (outcome.timed_out) throw std::runtime_error(name_ + " did not finish in time: see --timeout");
  if (!outcome.ok()) {
    throw std::runtime_error(fmt::format(
        "{} {}. It needs root and an active InfiniBand port, and fails on a SharedIO client. Run "
        "it on a host, or give the output of ibnetdiscover with --from",
        name_, outcome.describe()));
  }
  readings = sweep::read_remarks(outcome.output);
  try {
    return topology::read_dump(outcome.errors + "\n" + outcome.output, name_);
  } catch (const InputError& error) {
    throw std::runtime_error(error.what());  // A fault of the fabric, not of the caller's input.
  }
}

std::string Sweeper::ask(const char* subject, const std::string& questions) const {
  Outcome outcome =
      run({installed_path("libexec/sharedio/sharedio-query"), device_, number_, subject}, deadline_,
          questions);
  if (!outcome.ok())
    throw std::runtime_error(fmt::format("reading the {} {}", subject, outcome.describe()));
  return std::move(outcome.output);
}

sweep::CounterMap Sweeper::read_counters(const sweep::Plant& plant, const sweep::Readings& readings,
                                         Names& gaps) const {
  std::vector<const sweep::End*> ends;
  for (const auto& link : plant.links) {
    for (const sweep::End* end : {&link.lower, &link.upper}) {
      if (link.kind != sweep::Link::Kind::inside && readings.lids.contains(end->at.guid))
        ends.push_back(end);
    }
  }
  // So that those in flight go to different switches.
  std::ranges::stable_sort(ends, {}, [](const sweep::End* end) { return end->at.number; });
  std::string questions;
  for (const sweep::End* end : ends)
    questions += fmt::format("{} {}\n", readings.lids.at(end->at.guid), end->at.number);
  const std::string answers = ask("counters", questions);
  const auto lines = split(answers, '\n');
  sweep::CounterMap counters;
  std::set<std::string> silent;
  for (std::size_t i = 0; i < ends.size(); ++i) {
    if (sweep::Counters values{}; take_answer(lines.at(i), values)) {
      counters[ends[i]->at] = values;
    } else {
      silent.insert(sweep::describe({{ends[i]->at.guid, 0}, ends[i]->name}));
    }
  }
  note_unanswered("counters", silent, gaps);
  return counters;
}

sweep::Tables Sweeper::read_tables(const Names& nodes, const sweep::Plant& plant,
                                   const sweep::Readings& readings, Names& gaps) const {
  const auto& switches = plant.fabric.switches;
  std::vector<std::pair<std::size_t, unsigned>> asked;
  std::string questions;
  for (const unsigned block : blocks_of(nodes, plant, readings)) {
    for (std::size_t chip = 0; chip < switches.size(); ++chip) {
      if (!readings.lids.contains(switches[chip].guid)) continue;
      asked.emplace_back(chip, block);
      questions += fmt::format("{} {}\n", readings.lids.at(switches[chip].guid), block);
    }
  }
  const std::string answers = ask("routes", questions);
  const auto lines = split(answers, '\n');
  sweep::Tables tables(switches.size());
  std::set<std::string> silent;
  for (std::size_t i = 0; i < asked.size(); ++i) {
    const auto [chip, block] = asked[i];
    std::array<std::uint8_t, sweep::lids_per_block> ports{};
    if (!take_answer(lines.at(i), ports))
      silent.insert(describe(plant.end_at({switches[chip].guid, 0})));
    tables[chip].resize(std::size_t{block} * sweep::lids_per_block);
    tables[chip].insert(tables[chip].end(), ports.begin(), ports.end());
  }
  note_unanswered("routes", silent, gaps);
  return tables;
}

topology::Fabric discover_fabric(const std::string& port, Duration deadline) {
  sweep::Readings ignored;
  return Sweeper(port, deadline).discover(ignored);
}

}  // namespace sharedio
