#include "common/topology/dump_line.h"

#include "common/topology/cursor.h"

namespace sharedio::topology {
namespace {

constexpr unsigned max_port = 255;

bool take_port(Cursor& cursor, unsigned& port) {
  return cursor.take_number(port) && port <= max_port;
}

// The words for a switch, an adapter and a router differ from one place to the next.
bool take_kind(Cursor& cursor, DeviceKind& kind, std::string_view switch_chip,
               std::string_view adapter, std::string_view router) {
  if (cursor.take(switch_chip)) {
    kind = DeviceKind::switch_chip;
  } else if (cursor.take(adapter)) {
    kind = DeviceKind::adapter;
  } else if (cursor.take(router)) {
    kind = DeviceKind::router;
  } else {
    return false;
  }
  return true;
}

// "S-f4521403001165a0"
bool take_id(Cursor& cursor, Mention& device) {
  return cursor.take("\"") && take_kind(cursor, device.kind, "S-", "H-", "R-") &&
         cursor.take_number(device.guid, 16) && cursor.take("\"");
}

// [3], then [ext 12] if the dump is grouped by chassis, then (port GUID) on an adapter.
bool take_plain_port(Cursor& cursor, Mention& end) {
  if (!cursor.take("[") || !take_port(cursor, end.port) || !cursor.take("]")) return false;
  if (cursor.take("[ext") && !cursor.take_until("]")) return false;
  return !cursor.take("(") || (cursor.take_number(end.port_guid, 16) && cursor.take(")"));
}

// A description may hold quotes itself, so it reaches to the last one.
bool take_description(Cursor& cursor, Mention& device) {
  if (!cursor.take_until("\"")) return true;
  const auto rest = cursor.rest();
  const auto close = rest.rfind('"');
  device.description = trim(rest.substr(0, close));
  return close != std::string_view::npos;
}

DumpLine parse_record(Cursor cursor) {
  DumpLine line;
  // The same words start the lines of ibswitches and ibhosts, and of plain prose.
  if (!take_kind(cursor, line.near.kind, "Switch", "Ca", "Rt") ||
      !take_port(cursor, line.near.port) || !cursor.rest().starts_with('"')) {
    return {};
  }
  const bool whole = take_id(cursor, line.near) && take_description(cursor, line.near);
  line.kind = whole ? DumpLine::Kind::record : DumpLine::Kind::damaged;
  return line;
}

// It follows the description and the LID.
std::string_view rate_in(std::string_view rest) {
  rest.remove_prefix(rest.rfind('"') + 1);
  const auto times = rest.find('x');
  if (times == std::string_view::npos) return {};
  rest.remove_prefix(rest.find_last_of(" \t\xa0", times) + 1);
  return rest.substr(0, rest.find_first_of(" \t"));
}

DumpLine parse_link(Cursor cursor) {
  DumpLine line;
  // A prompt and a shell's job number start with a bracket too.
  if (!take_plain_port(cursor, line.near) || !cursor.rest().starts_with('"')) return {};
  const bool whole = take_id(cursor, line.far) && take_plain_port(cursor, line.far) &&
                     take_description(cursor, line.far);
  line.kind = whole ? DumpLine::Kind::link : DumpLine::Kind::damaged;
  line.rate = rate_in(cursor.rest());
  return line;
}

// SW 19
bool take_kind_and_lid(Cursor& cursor, Mention& end) {
  unsigned lid = 0;
  return take_kind(cursor, end.kind, "SW", "CA", "RT") && cursor.take_number(lid);
}

// 6 0x00066a00ec002dea
bool take_port_and_guid(Cursor& cursor, Mention& end) {
  const bool whole =
      take_port(cursor, end.port) && cursor.take("0x") && cursor.take_number(end.guid, 16);
  end.port_guid = end.guid;
  return whole;
}

// SW 19 6 0x… 4x QDR - CA 196 1 0x… ( 'leaf' - 'node190 HCA-1' )
DumpLine parse_port_line(Cursor cursor) {
  DumpLine line{.kind = DumpLine::Kind::damaged};
  if (!take_kind_and_lid(cursor, line.near)) return {};
  if (!take_port_and_guid(cursor, line.near)) return line;
  const auto rest = cursor.rest();
  const auto stop = rest.find_first_of("-'");
  if (stop == std::string_view::npos) return line;
  if (rest[stop] == '\'') return {.kind = DumpLine::Kind::dead_port, .near = line.near};

  line.rate = trim(rest.substr(0, stop));
  cursor = Cursor(rest.substr(stop + 1));
  if (!take_kind_and_lid(cursor, line.far) || !take_port_and_guid(cursor, line.far) ||
      !cursor.take("(") || !cursor.take("'")) {
    return line;
  }
  const auto near = cursor.take_until("' - '");
  const auto far = cursor.rest();
  const auto close = far.rfind("' )");
  if (!near || close == std::string_view::npos) return line;
  line.near.description = trim(*near);
  line.far.description = trim(far.substr(0, close));
  line.kind = DumpLine::Kind::port_link;
  return line;
}

// What libibnetdisc and libibmad print when a query fails.
bool is_scan_error(std::string_view text) {
  if (text.find(' ') == std::string_view::npos) return false;  // devid=0x1003, and its like.
  // Attribute 0xff90 only tells FDR10 from QDR, and many devices refuse it.
  if (contains(text, "Attr 0xff90")) return false;
  return contains(text, ") bad status ") || contains(text, "discover failed") ||
         ((contains(text, "ibwarn:") || contains(text, ".c:")) && contains(text, " failed"));
}

// Drops the sequences, such as ESC [ 0 m, that a terminal's log has before a line.
std::string_view without_escapes(std::string_view text) {
  while (text.starts_with("\x1b[")) {
    const auto last = text.find_first_not_of("0123456789;?", 2);
    text.remove_prefix(last == std::string_view::npos ? text.size() : last + 1);
  }
  return text;
}

}  // namespace

DumpLine parse_dump_line(std::string_view text) {
  Cursor cursor(without_escapes(text));
  const auto start = cursor.rest();
  if (start.empty() || start.front() == '#') return {};
  if (start.starts_with("vendid=")) return {.kind = DumpLine::Kind::preamble};
  DumpLine line = start.front() == '[' ? parse_link(cursor) : parse_record(cursor);
  if (line.kind == DumpLine::Kind::other) line = parse_port_line(cursor);
  if (line.kind == DumpLine::Kind::other && is_scan_error(start))
    line.kind = DumpLine::Kind::scan_error;
  return line;
}

}  // namespace sharedio::topology
