#include "common/sweep/readings.h"

#include <fmt/core.h>

#include "common/topology/cursor.h"

namespace sharedio::sweep {

std::string Readings::address_of(topology::SwitchPort port) const {
  return fmt::format("{} {}", lids.contains(port.guid) ? lids.at(port.guid) : 0, port.number);
}

Readings read_remarks(std::string_view dump) {
  Readings readings;
  topology::for_each_text_line(dump, [&](std::string_view line, std::size_t) {
    topology::Cursor cursor(line);
    OddPort port;
    unsigned lid = 0;
    if (cursor.take("#lid") && cursor.take_number(port.at.guid, 16) && cursor.take_number(lid)) {
      if (lid != 0) readings.lids[port.at.guid] = lid;
    } else if (cursor.take("#port") && cursor.take_number(port.at.guid, 16) &&
               cursor.take_number(port.at.number) && cursor.take_number(port.state) &&
               cursor.take_number(port.physical)) {
      readings.odd_ports.push_back(port);
    }
  });
  return readings;
}

}  // namespace sharedio::sweep
