// A fabric as discovery saw it: switches, the cables between them, and the adapters on them.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <vector>

#include "common/core/text.h"

namespace sharedio::topology {

using Guid = std::uint64_t;

struct Switch {
  Guid guid = 0;
  std::string description;
  unsigned ports = 0;
};

struct SwitchPort {
  Guid guid = 0;
  unsigned number = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 sees a 0 in the generated code.
  auto operator<=>(const SwitchPort&) const = default;
};

struct Cable {
  SwitchPort from;
  SwitchPort to;
  std::string rate;  // "4xHDR". Empty if the dump does not say.

  bool operator==(const Cable& other) const { return from == other.from && to == other.to; }
};

// One port of an adapter, and where it is plugged in.
struct AdapterPort {
  SwitchPort at;
  Guid node_guid = 0;  // 0 in the output of `ibnetdiscover -p`.
  Guid port_guid = 0;
  unsigned number = 0;
  std::string description;
  std::string rate;
};

// Each list is sorted by GUID and has no repeats, so the order of a dump leaves no trace.
struct Fabric {
  std::vector<Switch> switches;
  std::vector<Cable> cables;  // Each in both directions.
  std::vector<AdapterPort> adapters;
  Names gaps;  // Why a part of the fabric may be missing.

  // Sorts the lists and drops repeats. Throws InputError if two entries contradict each other.
  void settle();
  // Adds another dump, of this fabric or of another. Throws as settle() does.
  void merge(Fabric other);
  // The position in `switches` of one that is there.
  std::size_t index_of(Guid guid) const;
};

}  // namespace sharedio::topology
