#include "common/health/counters.h"

#include <fmt/core.h>

namespace sharedio {
namespace {

bool is_stuck(const CounterKind& kind, std::uint64_t value) {
  return value == (std::uint64_t{1} << static_cast<unsigned>(kind.bits)) - 1;
}

}  // namespace

CounterChanges changes_between(const Counters& before, const Counters& after) {
  CounterChanges changes;
  for (const auto& kind : counter_kinds) {
    const auto old = before.find(kind.name);
    const auto fresh = after.find(kind.name);
    if (old == before.end() || fresh == after.end()) continue;
    const bool fell = fresh->second < old->second;
    const std::uint64_t rise = fell ? fresh->second : fresh->second - old->second;
    changes.reset = changes.reset || fell;
    if (kind.counts != Counts::words) {
      if (rise > 0) changes.errors[kind.name] = rise;
    } else if (!is_stuck(kind, fresh->second)) {
      changes.bytes = changes.bytes.value_or(0) + 4 * rise;
    }
  }
  return changes;
}

Names saturated(const Counters& counters) {
  Names names;
  for (const auto& kind : counter_kinds) {
    const auto found = counters.find(kind.name);
    const bool is_error = kind.counts == Counts::bad_signal || kind.counts == Counts::drops;
    if (is_error && found != counters.end() && is_stuck(kind, found->second)) {
      names.emplace_back(kind.name);
    }
  }
  return names;
}

std::uint64_t total(const Counters& counters, Counts counts) {
  std::uint64_t sum = 0;
  for (const auto& kind : counter_kinds) {
    const auto found = counters.find(kind.name);
    if (kind.counts == counts && found != counters.end()) sum += found->second;
  }
  return sum;
}

void add_to(Counters& sum, const Counters& more) {
  for (const auto& [name, value] : more) sum[name] += value;
}

std::string describe_rises(const Counters& rises, std::optional<Counts> counts) {
  Names parts;
  for (const auto& kind : counter_kinds) {
    const auto found = rises.find(kind.name);
    if (found != rises.end() && found->second > 0 && kind.counts == counts.value_or(kind.counts)) {
      parts.push_back(fmt::format("{} +{}", kind.name, found->second));
    }
  }
  return join(parts, ", ");
}

}  // namespace sharedio
