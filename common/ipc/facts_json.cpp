#include "common/ipc/facts_json.h"

namespace sharedio {
namespace {

constexpr std::pair<const char*, std::string Port::*> port_texts[] = {
    {"device", &Port::device},
    {"link_layer", &Port::link_layer},
    {"state", &Port::state},
    {"physical_state", &Port::physical_state},
    {"rate", &Port::rate},
    {"node_guid", &Port::node_guid},
    {"sys_image_guid", &Port::sys_image_guid},
    {"firmware", &Port::firmware},
    {"board_id", &Port::board_id},
    {"description", &Port::description},
    {"no_cable", &Port::no_cable},
};

}  // namespace

void from_json(const Json& in, Claim& claim) {
  const auto parsed = parse_claim(in.get<std::string>());
  if (!parsed) throw std::runtime_error("not a claim: " + printable(in.get<std::string>(), 60));
  claim = *parsed;
}

void to_json(Json& out, const Port& port) {
  for (const auto& [key, text] : port_texts) {
    out[key] = (port.*text).empty() ? Json() : Json(port.*text);
  }
  out["port"] = port.number;
  out["rate_gbps"] = port.gigabits();
  out["lid"] = port.lid;
  out["sm_lid"] = port.sm_lid;
  out["counters"] = port.counters;
}

void from_json(const Json& in, Port& port) {
  for (const auto& [key, text] : port_texts) {
    if (in.contains(key) && in[key].is_string()) in[key].get_to(port.*text);
  }
  in.at("port").get_to(port.number);
  in.at("lid").get_to(port.lid);
  in.at("sm_lid").get_to(port.sm_lid);
  in.at("counters").get_to(port.counters);
}

}  // namespace sharedio
