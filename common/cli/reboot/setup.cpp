#include "common/cli/reboot/setup.h"

#include <fmt/core.h>

#include <unordered_set>

#include "common/cli/registry.h"
#include "common/core/error.h"
#include "common/core/hostlist.h"
#include "common/core/node_index.h"
#include "common/os/calendar.h"
#include "common/os/machine.h"
#include "common/roll/ledger.h"
#include "common/runner/perform.h"
#include "common/slurm/slurm.h"

namespace sharedio {
namespace {

// A window counts as closed from then on.
constexpr int window_days = 3 * 365;

Window window_of(const std::string& text, WallTime time) {
  if (text.empty()) return {};
  const auto spans = parse_window(text);
  std::vector<Window::Opening> openings;
  for (int day = -1; day < window_days; ++day) {
    const int weekday = on_local_clock(time, day, 12h).weekday;
    for (const auto& span : spans) {
      if (span.weekday != weekday) continue;
      openings.push_back(
          {on_local_clock(time, day, span.from).moment, on_local_clock(time, day, span.to).moment});
    }
  }
  return Window(std::move(openings));
}

// Those that have any of `members`. A percentage is of all their trays.
std::vector<TrayGroup> groups_for(const std::string& word, const Names& members,
                                  const SlurmSettings& slurm) {
  const Share share = parse_share(word);
  std::map<std::string, std::string> lists;
  for (const auto& unit : share.of_switch ? slurm_topology() : std::vector<TopologyUnit>()) {
    if (unit.is_lowest) lists["switch " + unit.name] = unit.nodes;
  }
  for (const auto& [name, nodes] : slurm.partitions) {
    if (!share.of_switch) lists["partition " + name] = nodes;
  }
  const std::unordered_set<std::string> wanted(members.begin(), members.end());
  std::vector<TrayGroup> groups;
  for (const auto& [name, list] : lists) {
    Names nodes = list.empty() ? Names() : expand_hostlist(list);
    if (std::ranges::none_of(nodes, [&](auto& node) { return wanted.contains(node); })) continue;
    const std::size_t trays = adapter_groups(config().trays_of(nodes), nodes).size();
    groups.push_back({printable(name), share.of(trays), std::move(nodes)});
  }
  return groups;
}

std::vector<TrayGroup> own_groups(const Names& shares, const RollSetup& setup) {
  std::vector<TrayGroup> all;
  for (const auto& word : shares) {
    auto groups = groups_for(word, setup.members, setup.view.settings.value());
    if (groups.empty()) {
      throw InputError(
          fmt::format("--max-per {}: Slurm has these nodes {}", word,
                      parse_share(word).of_switch ? "under no switch" : "in no partition"));
    }
    for (auto& group : groups) {
      if (group.limit == 0) {
        throw InputError(
            fmt::format("--max-per {} lets no tray of {} out, which has only {}. Give a number in "
                        "place of the percentage",
                        word, group.name, printable(compress_hostlist(group.nodes), 100)));
      }
      all.push_back(std::move(group));
    }
  }
  return all;
}

RollRules rules_from(const RollSetup& setup) {
  const RollSpec& spec = setup.spec;
  const Settings& settings = config().settings;
  RollRules rules{.id = new_claim_id(),
                  .key = spec.key,
                  .name = spec.name,
                  .reason = spec.reason,
                  .steps = steps_of(spec),
                  .next = spec.next_state == "down"     ? NextState::down
                          : spec.next_state == "resume" ? NextState::resume
                                                        : NextState::none,
                  .force = spec.force,
                  .backfill = !spec.no_backfill,
                  .has_check = !settings.check_command.empty(),
                  .lease = spec.lease,
                  .resume_timeout = setup.view.settings.value().resume_timeout,
                  .outage_time = settings.host_boot_time,
                  .link_wait_time = settings.adapter_wait_time + settings.link_stable_time,
                  .reset_wait_time = settings.reset_wait_time};
  if (!rules.steps.empty()) rules.outage_time = rules.steps.takes();
  set_limits(spec, setup, rules);
  return rules;
}

}  // namespace

Steps steps_of(const RollSpec& spec) {
  return spec.steps_file.empty() ? Steps()
                                 : parse_steps(spec.steps, spec.steps_file, config().settings);
}

void set_limits(const RollSpec& spec, const RollSetup& setup, RollRules& rules) {
  rules.groups = own_groups(spec.shares, setup);
  rules.shares = spec.shares;
  rules.max_trays = spec.max_trays > 0 ? spec.max_trays : default_max_trays(setup.trays.size());
  rules.canaries = spec.canaries;
  rules.max_failed = spec.max_failed > 0 ? spec.max_failed : SIZE_MAX;
  rules.window = window_of(spec.window, now().wall);
  rules.deadline = spec.deadline == WallTime{} ? unknown_time : spec.deadline;
}

RollSetup set_up(const RollSpec& spec, SlurmView view) {
  const Names named = expand_hostlist(spec.nodes);
  RollSetup setup{.spec = spec,
                  .trays = adapter_groups(config().trays_of(named), named),
                  .view = std::move(view)};
  setup.members = nodes_of(setup.trays);
  setup.rules = rules_from(setup);
  return setup;
}

std::vector<TrayMemory> recall_trays(const RollSetup& setup, const RollStore* store) {
  std::map<std::string, TrayMemory> stored;
  for (auto& tray : store != nullptr ? store->trays() : std::vector<StoredTray>())
    stored[tray.nodes.at(0)] = std::move(tray.memory);
  const NodeIndex nodes = index_nodes(setup.view);
  std::vector<TrayMemory> memories;
  for (const auto& tray : setup.trays) {
    TrayMemory& memory = memories.emplace_back(std::move(stored[tray.host]));
    if (memory.steps.done + (memory.steps.begun ? 1 : 0) > setup.rules.steps.list.size())
      throw InputError(
          fmt::format("the roll {} has {} in a step that it lacks", store->name(), tray.host));
    // Without steps, Slurm's facts say all. A waiting claim may have lapsed since.
    if (!is_settled(memory.state) && memory.steps.starts == 0)
      memory = {.is_current = memory.is_current};
    // An admin may have ended it so long ago that its end has gone from the Comment too.
    const bool is_shown = memory.claim && nodes.contains(tray.host) &&
                          find_claim(nodes.at(tray.host)->claims, memory.claim->id);
    if (memory.claim && !is_shown && memory.claim->at + claim_linger <= now().wall)
      memory.claim.reset();
  }
  return memories;
}

void Grouping::update(const SlurmView& view, RollRules& rules) {
  std::vector<const Reservation*> others;
  Names names;
  for (const auto& reservation : view.reservations.value()) {
    const auto ledger = ledger_in(reservation);
    if (!ledger || rules.has_key(ledger->key) || ledger->shares.empty() ||
        !ledger->is_driven(now().wall))
      continue;
    others.push_back(&reservation);
    names.push_back(reservation.name);
  }
  if (std::exchange(ledgers_, names) == names) return;
  rules.groups = own_;
  for (const Reservation* other : others) {
    const Ledger ledger = ledger_in(*other).value();
    for (const auto& word : ledger.shares) {
      for (auto& group : groups_for(word, other->nodes, setup_.view.settings.value())) {
        group.name += ", which " + ledger.title() + " has set";
        group.limit = std::max<std::size_t>(group.limit, 1);
        rules.groups.push_back(std::move(group));
      }
    }
  }
}

}  // namespace sharedio
