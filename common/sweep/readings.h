// What a live sweep knows beyond a dump.
#pragma once

#include <array>
#include <map>
#include <unordered_map>

#include "common/core/time.h"
#include "common/topology/fabric.h"

namespace sharedio::sweep {

struct CounterKind {
  const char* name;
  const char* code;    // Of the finding.
  std::uint64_t many;  // So many since it was last cleared are a finding.
  std::uint64_t full;  // It stops there.
};

inline constexpr std::array<CounterKind, 8> counter_kinds{{
    {"symbol_error", "errors", 100, 65'535},
    {"port_rcv_errors", "errors", 100, 65'535},
    {"link_error_recovery", "errors", 10, 255},
    {"local_link_integrity_errors", "errors", 5, 15},
    {"excessive_buffer_overrun_errors", "errors", 5, 15},
    {"link_downed", "drops", 10, 255},
    {"port_xmit_discards", "discards", 1000, 65'535},
    {"port_xmit_wait", "congestion", 100'000'000, UINT32_MAX},
}};

using Counters = std::array<std::uint64_t, counter_kinds.size()>;
using CounterMap = std::map<topology::SwitchPort, Counters>;

// A switch's port that is neither at work nor empty.
struct OddPort {
  topology::SwitchPort at;
  unsigned state = 0;  // These two are as in PortInfo.
  unsigned physical = 0;
};

struct Readings {
  std::unordered_map<topology::Guid, unsigned> lids;  // Of each switch, and each adapter's port.
  std::vector<OddPort> odd_ports;
  CounterMap counters;
  CounterMap earlier;  // Empty, unless they were also read so long before.
  std::chrono::seconds interval{};

  // "LID PORT", as the tools of infiniband-diags take it.
  std::string address_of(topology::SwitchPort port) const;
};

// From the lines that sharedio-discover adds to its dump.
Readings read_remarks(std::string_view dump);

}  // namespace sharedio::sweep
