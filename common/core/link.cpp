#include "common/core/link.h"

#include <fmt/core.h>

#include <algorithm>

namespace sharedio {
namespace {

constexpr std::size_t nodes_without_spread = 64;
constexpr std::size_t max_used_ports = 64;
constexpr Duration spread_per_node = 10ms;

bool is_same(const UsedPort& used, const Port& port) {
  return used.name == port.name() ||
         (!used.guid.empty() && used.guid == port.node_guid && used.number == port.number);
}

void learn(Link& link, const std::vector<Port>& ports) {
  for (const auto& port : ports) {
    // 0.1.0 has taken such a port for one in use.
    if (!port.no_cable.empty())
      std::erase_if(link.used, [&](const UsedPort& used) { return used.name == port.name(); });
    const bool known = std::ranges::any_of(link.used, [&](auto& u) { return is_same(u, port); });
    if (port.on_fabric() && port.active() && !known) {
      link.used.push_back({.name = port.name(), .guid = port.node_guid, .number = port.number});
    }
  }
}

bool is_cabled(const Port& port) { return port.state == "INIT" || port.state == "ARMED"; }

// The ports that must be ACTIVE. Before any has been, the likeliest one stands in.
std::vector<UsedPort> needed(const Link& link, const LinkRules& rules,
                             const std::vector<Port>& ports) {
  std::vector<UsedPort> result;
  if (rules.expected) {
    for (const auto& name : *rules.expected) result.push_back({.name = name});
    return result;
  }
  if (!link.used.empty()) return link.used;
  for (const auto& port : ports) {
    if (!port.on_fabric()) continue;
    if (is_cabled(port)) return {{.name = port.name()}};
    if (rules.required && result.empty()) result.push_back({.name = port.name()});
  }
  return result;
}

const Port* find(const UsedPort& used, const std::vector<Port>& ports) {
  auto found = std::ranges::find(ports, used.name, &Port::name);
  if (found == ports.end()) {
    found = std::ranges::find_if(ports, [&](const Port& port) { return is_same(used, port); });
  }
  return found == ports.end() ? nullptr : &*found;
}

std::string fault_of(const std::string& name, const Port* port) {
  if (port == nullptr) return name + " is gone";
  if (port->state.empty()) return "the state of " + name + " cannot be read";
  return fmt::format("{} is {}{}", port->name(), port->state,
                     is_cabled(*port) ? " and waits for a subnet manager" : "");
}

}  // namespace

void update_link(Link& link, const LinkRules& rules, const std::vector<Port>& ports,
                 const Names& blinked, Uptime now) {
  if (!rules.expected) learn(link, ports);
  const auto wanted = needed(link, rules, ports);
  const bool missing = wanted.empty() && rules.required && !rules.expected;
  link.fault = missing ? "there is no InfiniBand port" : "";
  link.faulty_port.clear();
  bool dropped = false;
  for (const auto& used : wanted) {
    const Port* port = find(used, ports);
    dropped = dropped || (port != nullptr && contains(blinked, port->name()));
    if (link.fault.empty() && (port == nullptr || !port->active())) {
      link.fault = fault_of(used.name, port);
      link.faulty_port = used.name;
    }
  }
  const bool up = link.fault.empty();
  if (!link.seen || up != link.up || (up && dropped)) link.since = now;
  link.lost = link.lost || !up || dropped;
  link.seen = true;
  link.judged = missing || !wanted.empty();
  link.up = up;
}

std::string format_used_ports(const std::vector<UsedPort>& ports) {
  Names fields;
  for (const auto& port : ports) fields.push_back(escaped(port.name) + "=" + escaped(port.guid));
  return ports.empty() ? "" : "ports:" + join(fields, ",");
}

bool expect_ports(Link& link, std::string_view word) {
  const std::size_t before = link.used.size();
  for (const auto field : split(word.substr(word.find(':') + 1), ',')) {
    const auto equals = field.find('=');
    if (equals == std::string_view::npos || link.used.size() >= max_used_ports) continue;
    UsedPort port{.name = printable(unescaped(field.substr(0, equals)), 80),
                  .guid = unescaped(field.substr(equals + 1))};
    port.number = parse_number<int>(port.name.substr(port.name.rfind('/') + 1)).value_or(0);
    const bool is_known = std::ranges::any_of(link.used, [&](const UsedPort& used) {
      return used.name == port.name ||
             (!used.guid.empty() && used.guid == port.guid && used.number == port.number);
    });
    if (!is_known) link.used.push_back(std::move(port));
  }
  return link.used.size() > before;
}

Duration spread_window(std::size_t cluster_size) {
  if (cluster_size <= nodes_without_spread) return {};
  return spread_per_node * static_cast<long>(cluster_size - nodes_without_spread);
}

Duration spread_delay(std::string_view node, std::size_t cluster_size) {
  return Duration(stable_hash(node) % (spread_window(cluster_size).count() + 1));
}

}  // namespace sharedio
