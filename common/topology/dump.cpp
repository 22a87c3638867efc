#include "common/topology/dump.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>
#include <unordered_map>

#include "common/core/error.h"
#include "common/topology/cursor.h"
#include "common/topology/dump_line.h"

namespace sharedio::topology {
namespace {

struct Device {
  DeviceKind kind;
  Guid guid;
  std::string_view description;
  unsigned ports = 0;
  std::size_t record_line = 0;  // 0 without a record.
  bool linked = false;
};

struct End {
  std::uint32_t device;
  unsigned port;
  Guid port_guid;

  // A port's number has 8 bits, and 2^24 linked devices do not fit in the size limit.
  std::uint64_t place() const { return std::uint64_t{device} << 8U | port; }
};

// A link as one line gives it.
struct Sighting {
  End near;
  End far;
  std::uint32_t line;
  bool plain;
  std::string_view rate;
  // The same from either end.
  std::uint64_t link =
      std::min(near.place(), far.place()) << 32U | std::max(near.place(), far.place());
};

class Reader {
 public:
  explicit Reader(const std::string& file) : file_(file) {}

  void read(std::string_view text, std::size_t number) {
    const DumpLine line = parse_dump_line(text);
    switch (line.kind) {
      case DumpLine::Kind::other:
        return;
      case DumpLine::Kind::preamble:
        open_preamble_ = number;
        current_.reset();
        return;
      case DumpLine::Kind::record:
        open_preamble_ = 0;
        current_ = note(line.near);
        devices_[*current_].record_line = number;
        return;
      case DumpLine::Kind::link:
        if (!current_)
          reject(number, "a link with no Switch or Ca line: the dump is cut off above");
        return add_link({*current_, line.near.port, line.near.port_guid}, line, number, true);
      case DumpLine::Kind::port_link:
        return add_link({note(line.near), line.near.port, line.near.guid}, line, number, false);
      case DumpLine::Kind::dead_port:
        note(line.near);
        return;
      case DumpLine::Kind::scan_error:
        if (scan_errors_++ == 0) first_scan_error_ = {number, trim(text)};
        return;
      case DumpLine::Kind::damaged:
        reject(number, fmt::format("the line is cut off, wrapped or damaged: '{}'",
                                   printable(trim(text), 100)));
    }
  }

  Fabric finish() {
    Fabric fabric;
    pair_ends(fabric);
    check_substance();
    if (scan_errors_ > 0) {
      fabric.gaps.push_back(fmt::format(
          "{}:{}: the scan is partial, as {} failed: {}", file_, first_scan_error_.first,
          scan_errors_ == 1 ? "a query" : "queries", printable(first_scan_error_.second, 160)));
    }
    for (const auto& device : devices_) {
      if (device.kind != DeviceKind::switch_chip || !device.linked) continue;
      fabric.switches.push_back({device.guid, std::string(device.description), device.ports});
    }
    for (const auto& sighting : sightings_) add_to(fabric, sighting);
    try {
      fabric.settle();
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", file_, error.what()));
    }
    return fabric;
  }

 private:
  [[noreturn]] void reject(std::size_t line, std::string_view cause) const {
    throw InputError(fmt::format("{}:{}: {}", file_, line, cause));
  }

  std::uint32_t note(const Mention& mention) {
    const auto [entry, fresh] =
        index_[static_cast<std::size_t>(mention.kind)].try_emplace(mention.guid, devices_.size());
    if (fresh) devices_.push_back({mention.kind, mention.guid});
    Device& device = devices_[entry->second];
    if (device.description.empty()) device.description = mention.description;
    device.ports = std::max(device.ports, mention.port);
    return entry->second;
  }

  void add_link(End near, const DumpLine& said, std::size_t line, bool plain) {
    const Mention& far = said.far;
    const auto index = note(far);
    // ibnetdiscover applies its node name map to links, and not to an adapter's own record.
    if (!far.description.empty()) devices_[index].description = far.description;
    devices_[index].linked = devices_[near.device].linked = true;
    sightings_.push_back({near,
                          {index, far.port, far.port_guid},
                          static_cast<std::uint32_t>(line),
                          plain,
                          said.rate});
  }

  std::string name_of(std::uint32_t index) const {
    const Device& device = devices_[index];
    return fmt::format("'{}' ({:#018x})", printable(device.description, 64), device.guid);
  }

  // Leaves one sighting of each link, and looks for links that only one of their ends lists.
  void pair_ends(Fabric& fabric) {
    std::ranges::stable_sort(sightings_, {}, &Sighting::link);
    std::optional<Sighting> first;
    std::size_t count = 0;
    bool plain = false;
    auto kept = sightings_.begin();
    for (auto next = kept; next != sightings_.end();) {
      const Sighting seen = *next;
      bool both = false;
      for (; next != sightings_.end() && next->link == seen.link; ++next) {
        both = both || next->near.place() == seen.far.place();
      }
      *kept++ = seen;
      if (both) continue;
      ++count;
      plain = plain || seen.plain;
      if (!first || seen.line < first->line) first = seen;
    }
    sightings_.erase(kept, sightings_.end());
    if (!first) return;
    const auto detail =
        fmt::format("port {} of {} is never listed{}", first->far.port, name_of(first->far.device),
                    count > 1 ? fmt::format(", nor are {} more", count - 1) : "");
    if (plain) reject(first->line, "the dump is cut off: " + detail);
    fabric.gaps.push_back(fmt::format("{}:{}: the dump is cut off, or a partial excerpt: {}", file_,
                                      first->line, detail));
  }

  void check_substance() const {
    if (sightings_.empty() && scan_errors_ > 0) {
      reject(first_scan_error_.first,
             "the scan failed: " + printable(first_scan_error_.second, 160));
    }
    if (open_preamble_ != 0) reject(open_preamble_, "the dump is cut off inside this record");
    for (std::uint32_t index = 0; index < devices_.size(); ++index) {
      if (devices_[index].record_line == 0 || devices_[index].linked) continue;
      reject(devices_[index].record_line,
             fmt::format("{} has no link to any switch: the dump is cut off, or was made on a "
                         "port that is down or on a SharedIO client",
                         name_of(index)));
    }
    if (!sightings_.empty()) return;
    throw InputError(file_ +
                     ": no switch and no link in it: it is cut off, or is not the output of "
                     "ibnetdiscover or ibnetdiscover -p");
  }

  void add_to(Fabric& fabric, const Sighting& link) const {
    const Device& near = devices_[link.near.device];
    const Device& far = devices_[link.far.device];
    std::string rate(link.rate);
    std::erase(rate, ' ');
    const auto plug = [&](const End& end, SwitchPort at) {
      const Device& adapter = devices_[end.device];
      fabric.adapters.push_back({at, link.plain ? adapter.guid : 0, end.port_guid, end.port,
                                 std::string(adapter.description), rate});
    };
    const SwitchPort here{near.guid, link.near.port};
    const SwitchPort there{far.guid, link.far.port};
    if (near.kind == DeviceKind::router || far.kind == DeviceKind::router) return;
    if (near.kind == DeviceKind::switch_chip && far.kind == DeviceKind::switch_chip) {
      fabric.cables.push_back({here, there, rate});
      fabric.cables.push_back({there, here, rate});
    } else if (near.kind == DeviceKind::switch_chip) {
      plug(link.far, here);
    } else if (far.kind == DeviceKind::switch_chip) {
      plug(link.near, there);
    } else {
      // Two adapters on one cable: the cable stands in for their switch.
      const Guid cable = std::min(link.near.port_guid, link.far.port_guid);
      const unsigned side = link.near.port_guid == cable ? 1 : 2;
      fabric.switches.push_back({cable, "", 2});
      plug(link.near, {cable, side});
      plug(link.far, {cable, 3 - side});
    }
  }

  const std::string& file_;
  std::vector<Device> devices_;
  std::array<std::unordered_map<Guid, std::uint32_t>, 3> index_;  // By kind, then by GUID.
  std::vector<Sighting> sightings_;
  std::optional<std::uint32_t> current_;  // The device whose links follow.
  std::size_t open_preamble_ = 0;
  std::size_t scan_errors_ = 0;
  std::pair<std::size_t, std::string_view> first_scan_error_;
};

}  // namespace

Fabric read_dump(std::string_view text, const std::string& file) {
  if (trim(text).empty()) {
    throw InputError(file + ": the dump is empty: ibnetdiscover needs root and an ACTIVE port");
  }
  if (text.find('\0') != std::string_view::npos) {
    throw InputError(file + ": not plain text: uncompress it, or save it as UTF-8");
  }
  Reader reader(file);
  for_each_text_line(text,
                     [&](std::string_view line, std::size_t number) { reader.read(line, number); });
  return reader.finish();
}

}  // namespace sharedio::topology
