// sharedio trays
#include "common/core/hostlist.h"
#include "common/ipc/facts_json.h"
#include "daemon/cli/output.h"
#include "daemon/cli/registry.h"

namespace sharedio {
namespace {

struct Options {
  bool json = false;
};

int show_trays(const Options& options) {
  if (options.json) {
    Json trays = Json::array();
    for (const auto& tray : config().trays) {
      Json& entry = trays.emplace_back(Json{{"host", tray.host}, {"clients", tray.clients}});
      if (tray.adapter != Adapter::shared) entry["adapter"] = tray.adapter;
      if (tray.policy != ClientPolicy::drain) entry["client_policy"] = tray.policy;
    }
    print_json({{"trays", std::move(trays)}});
    return exit_ok;
  }
  std::vector<Names> rows{{"HOST", "CLIENTS", "ADAPTER", "POLICY"}};
  for (const auto& tray : config().trays) {
    rows.push_back({tray.host, compress_hostlist(tray.clients),
                    Json(tray.adapter).get<std::string>(), Json(tray.policy).get<std::string>()});
  }
  print_table(rows);
  return exit_ok;
}

const Registration registration("trays", "Show the trays as configured", [](Command command) {
  auto& options = command.options<Options>();
  command.add("--json", options.json, "Print JSON");
  command.action([&options] { return show_trays(options); });
});

}  // namespace
}  // namespace sharedio
