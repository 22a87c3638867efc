// What a port's counters mean, and how they change between two readings.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "common/core/text.h"

namespace sharedio {

using Counters = std::map<std::string, std::uint64_t>;

enum class Counts {
  bad_signal,  // Errors that point at the cable or its connectors.
  drops,
  congestion,
  words,  // Data, in units of four bytes.
};

struct CounterKind {
  const char* name;
  Counts counts;
  int bits;  // It sticks when these are all set.
};

// The counters that are sampled.
inline constexpr CounterKind counter_kinds[] = {
    {"symbol_error", Counts::bad_signal, 16},
    {"port_rcv_errors", Counts::bad_signal, 16},
    {"link_error_recovery", Counts::bad_signal, 8},
    {"local_link_integrity_errors", Counts::bad_signal, 4},
    {"excessive_buffer_overrun_errors", Counts::bad_signal, 4},
    {"link_downed", Counts::drops, 8},
    {"port_xmit_discards", Counts::congestion, 16},
    {"port_xmit_data", Counts::words, 32},
    {"port_rcv_data", Counts::words, 32},
};

struct CounterChanges {
  Counters errors;  // Those that rose, and by how much.
  std::optional<std::uint64_t> bytes;
  bool reset = false;
};

// A counter that fell has been reset, and all that it shows now is new.
CounterChanges changes_between(const Counters& before, const Counters& after);

// The error counters that are stuck at their maximum, and so hide new errors.
Names saturated(const Counters& counters);

std::uint64_t total(const Counters& counters, Counts counts);
void add_to(Counters& sum, const Counters& more);
// "symbol_error +12, port_rcv_errors +3", of the kind given or of all.
std::string describe_rises(const Counters& rises, std::optional<Counts> counts = std::nullopt);

}  // namespace sharedio
