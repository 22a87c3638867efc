// One line of ibnetdiscover's output, plain or -p, or of the terminal log around it.
#pragma once

#include <cstdint>
#include <string_view>

#include "common/topology/fabric.h"

namespace sharedio::topology {

enum class DeviceKind : std::uint8_t { switch_chip, adapter, router };

// A device, or one of its ports, as a line mentions it.
struct Mention {
  DeviceKind kind = DeviceKind::adapter;
  Guid guid = 0;  // The node's in a plain dump, and the port's in -p.
  Guid port_guid = 0;
  unsigned port = 0;
  std::string_view description;
};

struct DumpLine {
  enum class Kind {
    other,       // A comment, a prompt, a banner.
    preamble,    // vendid=0x2c9: a record must follow.
    record,      // Switch 36 "S-…" # "…", where near.port is the number of ports.
    link,        // [1] "H-…"[1](…) # "…", from the device of the last record.
    port_link,   // -p: both ends on one line.
    dead_port,   // -p: a port with no link.
    scan_error,  // A query that got no answer.
    damaged,     // It starts as a record or a link does, and ends otherwise.
  };
  Kind kind = Kind::other;
  Mention near;
  Mention far;
  std::string_view rate;  // "4xHDR", or in -p "4x HDR".
};

DumpLine parse_dump_line(std::string_view text);

}  // namespace sharedio::topology
