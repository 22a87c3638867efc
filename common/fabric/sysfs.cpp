#include "common/fabric/sysfs.h"

#include <dirent.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <mutex>

#include "common/core/error.h"
#include "common/core/hostlist.h"

namespace sharedio {
namespace {

constexpr std::string_view nvswitch_board = "MT_0000001121";
constexpr int bridge_functions = 4;

std::string text_of(const std::string& directory, const char* file) {
  return read_attribute(directory + "/" + file).value_or("");
}

// "4: ACTIVE" gives ACTIVE.
std::string state_name(std::string_view text) {
  return std::string(trim(text.substr(text.find(':') + 1)));
}

std::optional<std::uint32_t> lid_of(const std::string& text) {
  char* end = nullptr;
  const auto lid = std::strtoul(text.c_str(), &end, 0);
  if (text.empty() || *end != '\0') return std::nullopt;
  return static_cast<std::uint32_t>(lid);
}

void read_port(const std::string& sysfs, Port& port) {
  const auto directory = port_directory(sysfs, port);
  port.link_layer = text_of(directory, "link_layer");
  // Kernels before RoCE have no such file, and node type 1 is an InfiniBand adapter.
  if (port.link_layer.empty() &&
      text_of(sysfs + "/" + port.device, "node_type").starts_with("1:")) {
    port.link_layer = "InfiniBand";
  }
  port.state = read_port_state(sysfs, port);
  port.physical_state = state_name(text_of(directory, "phys_state"));
  port.rate = text_of(directory, "rate");
  port.lid = lid_of(text_of(directory, "lid"));
  port.sm_lid = lid_of(text_of(directory, "sm_lid"));
}

// An HGX board manages its NVSwitch through the four functions of an adapter that leads nowhere
// else. Only root may read the VPD that says so. That is slow, so each device is asked once.
bool manages_nvswitch(const std::string& directory, const Port& port) {
  static std::mutex mutex;
  static std::map<std::string, bool> known;
  const std::lock_guard lock(mutex);
  const auto [entry, is_new] = known.try_emplace(directory + port.node_guid);
  if (is_new) {
    const auto vpd = read_attribute(directory + "/device/vpd");
    entry->second = vpd ? contains(*vpd, "SW_MNG") : port.board_id == nvswitch_board;
  }
  return entry->second;
}

// The one place that decides which InfiniBand ports are no cable to the fabric.
void mark_cableless(const std::string& sysfs, std::vector<Port>& ports) {
  std::map<std::string, int> port_counts;
  for (const auto& port : ports) port_counts[port.device] += port.infiniband() ? 1 : 0;
  const bool may_have_bridge = std::ranges::count_if(ports, &Port::infiniband) >= bridge_functions;
  Names bridges;
  for (auto& port : ports) {
    if (!port.infiniband()) continue;
    const auto directory = fmt::format("{}/{}", sysfs, port.device);
    // An XDR adapter has a second device, with a port for each plane of its one cable.
    const auto is_its_adapter = [&](const Port& other) {
      return !port.node_guid.empty() && other.node_guid == port.node_guid && other.infiniband() &&
             port_counts[other.device] < port_counts[port.device];
    };
    if (std::error_code none; std::filesystem::is_symlink(directory + "/device/physfn", none)) {
      port.no_cable = "an SR-IOV function";
    } else if (port.device.starts_with("smi") || std::ranges::any_of(ports, is_its_adapter)) {
      port.no_cable = "a plane of an XDR port";
    } else if (may_have_bridge && manages_nvswitch(directory, port)) {
      port.no_cable = "a bridge to an NVSwitch";
      if (!port.sys_image_guid.empty()) bridges.push_back(port.sys_image_guid);
    }
  }
  for (auto& port : ports) {
    if (port.on_fabric() && contains(bridges, port.sys_image_guid))
      port.no_cable = "a bridge to an NVSwitch";
  }
}

}  // namespace

Names list_directory(const std::string& path) {
  const auto close = [](DIR* directory) { ::closedir(directory); };
  const std::unique_ptr<DIR, decltype(close)> directory(::opendir(path.c_str()));
  Names names;
  while (const dirent* entry = directory ? ::readdir(directory.get()) : nullptr) {
    if (entry->d_name[0] != '.') names.emplace_back(entry->d_name);
  }
  std::ranges::sort(names, node_name_less);
  return names;
}

std::string port_directory(const std::string& sysfs, const Port& port) {
  return fmt::format("{}/{}/ports/{}", sysfs, port.device, port.number);
}

std::vector<Port> read_ports(const std::string& sysfs) {
  std::vector<Port> ports;
  for (const auto& device : list_directory(sysfs)) {
    const auto directory = fmt::format("{}/{}", sysfs, device);
    const Port shared{.device = device,
                      .node_guid = text_of(directory, "node_guid"),
                      .sys_image_guid = text_of(directory, "sys_image_guid"),
                      .firmware = text_of(directory, "fw_ver"),
                      .board_id = text_of(directory, "board_id"),
                      .description = text_of(directory, "node_desc")};
    for (const auto& name : list_directory(directory + "/ports")) {
      const auto number = parse_number<int>(name);
      if (!number) continue;
      Port& port = ports.emplace_back(shared);
      port.number = *number;
      read_port(sysfs, port);
    }
  }
  mark_cableless(sysfs, ports);
  return ports;
}

std::string read_port_state(const std::string& sysfs, const Port& port) {
  return state_name(text_of(port_directory(sysfs, port), "state"));
}

PortProbe::PortProbe(const std::string& sysfs, const Port& port)
    : state_(port.state),
      sm_lid_(port.sm_lid),
      state_file_(port_directory(sysfs, port) + "/state"),
      sm_lid_file_(port_directory(sysfs, port) + "/sm_lid") {}

bool PortProbe::state_has_changed() {
  return state_name(state_file_.read().value_or("")) != state_;
}

bool PortProbe::manager_has_changed() {
  return lid_of(sm_lid_file_.read().value_or("")) != sm_lid_;
}

std::string read_driver(const std::string& sysfs, const std::string& device) {
  std::error_code none;
  return std::filesystem::read_symlink(fmt::format("{}/{}/device/driver", sysfs, device), none)
      .filename();
}

std::optional<double> read_celsius(const std::string& sysfs, const std::string& device) {
  const auto directory = fmt::format("{}/{}/device/hwmon/", sysfs, device);
  for (const auto& name : list_directory(directory)) {
    const auto millidegrees = parse_number<int>(text_of(directory + name, "temp1_input"));
    if (millidegrees) return *millidegrees / 1000.0;
  }
  return std::nullopt;
}

void require_sysfs(const std::string& sysfs) {
  if (sysfs != default_sysfs && !std::filesystem::is_directory(sysfs)) {
    throw InputError(sysfs + ": not a directory");
  }
}

void read_counters(const std::string& sysfs, Port& port) {
  for (const char* group : {"/counters", "/counters_ext"}) {
    const auto directory = port_directory(sysfs, port) + group;
    for (const auto& name : list_directory(directory)) {
      if (const auto value = parse_number<std::uint64_t>(text_of(directory, name.c_str()))) {
        port.counters[name] = *value;
      }
    }
  }
}

}  // namespace sharedio
