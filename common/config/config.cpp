#include "common/config/config.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "common/config/keys.h"
#include "common/core/error.h"
#include "common/core/hostlist.h"
#include "common/os/file.h"
#include "common/os/machine.h"

namespace sharedio {
namespace {

constexpr std::size_t max_clients = 16;

const Pair& require(const Line& line, std::string_view key, std::string_view beside) {
  const Pair* pair = find_pair(line, key);
  if (pair == nullptr) throw InputError(fmt::format("{}= needs {}= on its line", beside, key));
  return *pair;
}

Tray tray_options(const Line& line) {
  Tray tray;
  if (const Pair* pair = find_pair(line, "Adapter")) {
    tray.adapter = pair->choice<Adapter>({{"shared", Adapter::shared}, {"split", Adapter::split}});
  }
  if (const Pair* pair = find_pair(line, "ClientPolicy")) {
    using enum ClientPolicy;
    tray.policy = pair->choice<ClientPolicy>(
        {{"drain", drain}, {"reboot", reboot}, {"power-off", power_off}});
  }
  return tray;
}

// "mlx5_0/1,mlx5_1" or "none". A bare device means its first port.
Names port_names(const Pair& pair) {
  Names ports;
  if (lower(pair.value) == "none") return ports;
  for (const auto item : split(pair.value, ',')) {
    const auto port = trim(item);
    const auto slash = port.find_first_of("/:");
    const auto number = slash == std::string_view::npos
                            ? std::optional<std::uint8_t>(1)
                            : parse_number<std::uint8_t>(port.substr(slash + 1));
    if (!number || !is_node_name(port.substr(0, slash))) pair.reject("like mlx5_0/1, or none");
    ports.push_back(fmt::format("{}/{}", port.substr(0, slash), *number));
  }
  return ports;
}

class Reader {
 public:
  // A later file may set a key again.
  void read_text(std::string_view text, const std::string& file) {
    setting_lines_.clear();
    files_.push_back(file);
    for_each_line(text, file, [&](const Line& line, int number) { read(line, number); });
  }

  Config finish() {
    const Settings& settings = config_.settings;
    const bool can_power =
        !settings.power_on_command.empty() && !settings.power_off_command.empty();
    for (std::size_t i = 0; i < config_.trays.size() && !can_power; ++i) {
      if (config_.trays[i].policy != ClientPolicy::power_off) continue;
      throw InputError(
          fmt::format("{}:{}: ClientPolicy=power-off needs PowerOnCommand and PowerOffCommand",
                      files_[tray_places_[i].file], tray_places_[i].line));
    }
    return std::move(config_);
  }

 private:
  struct Place {
    std::size_t file = 0;
    int line = 0;
  };

  void read(const Line& line, int number) {
    line_ = number;
    if (find_pair(line, "Trays")) return read_pairs(line);
    if (find_pair(line, "HostNode") || find_pair(line, "ClientNodes")) return read_tray(line);
    if (find_pair(line, "Nodes") || find_pair(line, "Ports")) return read_ports(line);
    if (find_pair(line, "NodeName") || find_pair(line, "NodeHostname")) return read_names(line);
    if (find_pair(line, "Task") || find_pair(line, "Command")) return read_task(line);
    for (const auto& pair : line) read_setting(pair);
  }

  Names nodes_of(const Pair& pair) const {
    return expand_hostlist(pair.value, max_nodes - config_.tray_index.size());
  }

  void add(Tray tray) {
    tray_places_.push_back({files_.size() - 1, line_});
    for (const auto& node : tray.nodes()) {
      const auto [entry, added] = config_.tray_index.emplace(lower(node), config_.trays.size());
      if (added) continue;
      if (entry->second == config_.trays.size()) throw InputError(node + " is twice in one tray");
      const Place& first = tray_places_[entry->second];
      throw InputError(
          fmt::format("{} is in two trays: here and on line {}{}", node, first.line,
                      first.file + 1 < files_.size() ? " of " + files_[first.file] : ""));
    }
    if (config_.tray_index.size() > max_nodes) {
      throw InputError(fmt::format("more than {} nodes, which is the limit", max_nodes));
    }
    config_.trays.push_back(std::move(tray));
  }

  void read_pairs(const Line& line) {
    allow_only(line, {"Trays", "Host", "Adapter", "ClientPolicy"});
    const Pair* host = find_pair(line, "Host");
    const bool host_first = host && host->choice<bool>({{"first", true}, {"second", false}});
    const Names nodes = nodes_of(*find_pair(line, "Trays"));
    if (nodes.size() % 2 != 0) {
      throw InputError(fmt::format("Trays names an odd number of nodes ({}): {} has no partner",
                                   nodes.size(), nodes.back()));
    }
    Tray tray = tray_options(line);
    for (std::size_t i = 0; i < nodes.size(); i += 2) {
      tray.host = nodes[host_first ? i : i + 1];
      tray.clients = {nodes[host_first ? i + 1 : i]};
      add(tray);
    }
  }

  void read_tray(const Line& line) {
    allow_only(line, {"HostNode", "ClientNodes", "Adapter", "ClientPolicy"});
    const Pair& host = require(line, "HostNode", "ClientNodes");
    const Pair& clients = require(line, "ClientNodes", "HostNode");
    const Names hosts = nodes_of(host);
    if (hosts.size() != 1) host.reject("one node");
    Tray tray = tray_options(line);
    tray.host = hosts.front();
    tray.clients = nodes_of(clients);
    if (tray.clients.size() > max_clients) {
      clients.reject(fmt::format("at most {} nodes", max_clients));
    }
    add(std::move(tray));
  }

  void read_ports(const Line& line) {
    allow_only(line, {"Nodes", "Ports"});
    const Pair& nodes = require(line, "Nodes", "Ports");
    Names ports = port_names(require(line, "Ports", "Nodes"));
    for (const auto& node :
         expand_hostlist(nodes.value, max_nodes - config_.port_list_index.size())) {
      if (!config_.port_list_index.emplace(lower(node), config_.port_lists.size()).second) {
        throw InputError(node + " is given its ports twice");
      }
    }
    config_.port_lists.push_back(std::move(ports));
  }

  // A name without its machine would make every node that shares the file take it.
  void read_names(const Line& line) {
    allow_only(line, {"NodeName", "NodeHostname"});
    const Names nodes = expand_hostlist(require(line, "NodeName", "NodeHostname").value);
    const Names machines = expand_hostlist(require(line, "NodeHostname", "NodeName").value);
    if (nodes.size() != machines.size()) {
      throw InputError(fmt::format("NodeName has {} names, but NodeHostname has {}", nodes.size(),
                                   machines.size()));
    }
    const std::string here = lower(short_hostname());
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      const std::string machine = lower(split(machines[i], '.').front());
      if (!named_machines_.insert(machine).second)
        throw InputError(machines[i] + " is given a name twice");
      if (machine == here) config_.settings.node_name = nodes[i];
    }
  }

  void read_task(const Line& line) {
    allow_only(line, {"Task", "Command"});
    const Pair& name = require(line, "Task", "Command");
    if (!is_node_name(name.value)) name.reject("a name of letters, digits, '-', '_' and '.'");
    config_.settings.tasks[lower(name.value)] = require(line, "Command", "Task").command();
    note_setting("Task=" + name.value);
  }

  void note_setting(const std::string& key) {
    if (const auto [first, added] = setting_lines_.emplace(lower(key), line_); !added)
      throw InputError(fmt::format("{} is set twice: here and on line {}", key, first->second));
  }

  void read_setting(const Pair& pair) {
    if (pair.is("Host") || pair.is("Adapter") || pair.is("ClientPolicy")) {
      throw InputError(pair.key + "= belongs on the line of its trays");
    }
    if (!apply_setting(config_.settings, pair)) {
      throw InputError(fmt::format("unknown key '{}'", pair.key));
    }
    note_setting(pair.key);
  }

  Config config_;
  std::set<std::string> named_machines_;
  int line_ = 0;
  Names files_;
  std::vector<Place> tray_places_;
  std::map<std::string, int> setting_lines_;
};

}  // namespace

Config parse_config(std::string_view text, const std::string& file) {
  Reader reader;
  reader.read_text(text, file);
  return reader.finish();
}

Config load_config(const std::string& path) {
  Reader reader;
  Names files = files_in(path + ".d", ".conf");
  files.insert(files.begin(), path);
  std::size_t size = 0;
  for (const auto& file : files) {
    const std::string text = read_file(file, max_config_size);
    if ((size += text.size()) > max_config_size) {
      throw InputError(
          fmt::format("{}: with the files before it, larger than the limit of {} bytes", file,
                      max_config_size));
    }
    reader.read_text(text, file);
  }
  return reader.finish();
}

}  // namespace sharedio
