#include "common/controller/roll_store.h"

#include <fmt/core.h>

#include "common/core/error.h"
#include "common/core/hostlist.h"
#include "common/ipc/facts_json.h"

namespace sharedio {

NLOHMANN_JSON_SERIALIZE_ENUM(Wish,
                             {{Wish::pause, "pause"}, {Wish::run, "run"}, {Wish::cancel, "cancel"}})

inline void to_json(Json& out, TrayState state) { out = name_of(state); }
inline void from_json(const Json& in, TrayState& state) {
  for (int i = 0; i <= static_cast<int>(TrayState::cancelled); ++i) {
    state = static_cast<TrayState>(i);
    if (in == name_of(state)) return;
  }
  throw std::runtime_error("a tray has an unknown state");
}

SHAREDIO_JSON(RollSpec, name, key, owner, created, nodes, reason, steps_file, steps, next_state,
              max_trays, canaries, max_failed, shares, window, deadline, lease, force, no_backfill,
              no_preflight, detach)
SHAREDIO_JSON(RollOrder, serial, wish, retries)
SHAREDIO_JSON(RollState, heard, outcome, why, expected_end, outage_time, trays, nodes, cut_off)
SHAREDIO_JSON(StepResult, error, may_go_on)
SHAREDIO_JSON(StepProgress, done, starts, begun, since, mark, quiet_at, result)
SHAREDIO_JSON(TrayMemory, state, detail, claim, asked, out_since, is_current, steps, output,
              last_lines)
SHAREDIO_JSON(StoredTray, nodes, memory, turn)

namespace {

constexpr int store_version = 1;

Folder rolls_folder(const Settings& settings) {
  return Folder(settings.controller.state_directory + "/rolls");
}

std::string stored_text(const Json& value) {
  return json_text({{"version", store_version}, {"value", value}}) + "\n";
}

template <typename Value>
Value load(const Folder& folder, const char* file) try {
  if (!folder.has(file)) return {};
  const Json stored = parse_json_object(folder.read(file));
  if (stored.at("version") != store_version) throw std::runtime_error("it is from a later release");
  return stored.at("value").get<Value>();
} catch (const std::exception& error) {
  throw InputError(fmt::format("{}: cannot be used, and is left as it is: {}", folder.path_of(file),
                               printable(error.what(), 200)));
}

Json text_or_none(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json tray_report(const StoredTray& tray) {
  const TrayMemory& memory = tray.memory;
  return {{"host", tray.nodes.at(0)},
          {"nodes", tray.nodes},
          {"state", memory.state},
          {"detail", text_or_none(memory.detail)},
          {"steps_done", memory.steps.done},
          {"turn", tray.turn},
          {"output", text_or_none(memory.output)},
          {"last_lines", memory.last_lines}};
}

bool holds_trays(const RollState& state) {
  return std::ranges::any_of(state.trays, [](const auto& count) {
    const auto tray = Json(count.first).get<TrayState>();
    return !is_settled(tray) && tray != TrayState::queued && tray != TrayState::failed;
  });
}

// What a person has to do, if anything.
Names needs_of(const std::string& name, const std::string& word, const RollState& state,
               bool is_driven, bool is_detached) {
  const auto nodes_in = [](const std::string& list) {
    return list.empty() ? Names() : expand_hostlist(list);
  };
  Names needs =
      advice_on_failed(nodes_in(state.nodes.contains("failed") ? state.nodes.at("failed") : ""),
                       nodes_in(state.cut_off), word == "cancelled" ? "" : name);
  if (state.nodes.contains("skipped") && word != "cancelled") {
    needs.push_back(fmt::format("{} was skipped. Mend the cause, and: sharedio roll retry {}",
                                state.nodes.at("skipped"), name));
  }
  if (!is_driven && (word == "stopped" ? state.outcome != "stopped" : holds_trays(state))) {
    needs.push_back(
        is_detached
            ? "Nothing drives it. If sharedioctld runs, it starts the roll again within 20 s"
        : word == "cancelled" ? "Nothing drives it. To close it: sharedio roll cancel " + name
                              : "Nothing drives it. To carry on: sharedio roll resume " + name);
  }
  if (word == "stopped" && state.outcome == "stopped" && !state.nodes.contains("failed")) {
    needs.push_back(
        fmt::format("It has stopped, since {0}. To carry on, change that with sharedio roll set "
                    "{1}, and resume it. To close it: sharedio roll cancel {1}",
                    state.why, name));
  }
  return needs;
}

}  // namespace

bool is_roll_name(std::string_view name) { return is_node_name(name); }

RollStore::RollStore(const Settings& settings, const std::string& name)
    : name_(name), rolls_(rolls_folder(settings)), folder_(rolls_.path_of(name)) {
  if (!is_roll_name(name)) {
    throw InputError(
        fmt::format("'{}' is no name for a roll, which takes up to {} letters, digits, '-', '_' "
                    "and '.', with no '-' or '.' first",
                    printable(name, 70), max_node_name_length));
  }
}

Names RollStore::names(const Settings& settings) {
  Names names = rolls_folder(settings).names();
  std::erase_if(names, [&](const std::string& name) {
    return !is_roll_name(name) || !RollStore(settings, name).exists();
  });
  return names;
}

// sharedioctld runs what it finds there as root.
bool RollStore::take() {
  rolls_.create();
  folder_.create();
  outputs().create();
  return folder_.lock();
}

RollSpec RollStore::spec() const { return load<RollSpec>(folder_, "spec.json"); }
RollOrder RollStore::order() const { return load<RollOrder>(folder_, "order.json"); }
RollState RollStore::state() const { return load<RollState>(folder_, "state.json"); }
std::vector<StoredTray> RollStore::trays() const {
  return load<std::vector<StoredTray>>(folder_, "trays.json");
}

void RollStore::put(const RollSpec& spec) const { folder_.replace("spec.json", stored_text(spec)); }
void RollStore::put(const RollOrder& order) const {
  folder_.replace("order.json", stored_text(order));
}

void RollStore::put(const std::vector<StoredTray>& trays, RollState& state) {
  std::map<std::string, Names> nodes;
  Names cut_off;
  state.trays.clear();
  for (const auto& tray : trays) {
    const char* word = name_of(tray.memory.state);
    std::ranges::copy(tray.nodes, std::back_inserter(nodes[word]));
    ++state.trays[word];
    if (is_cut_off(tray.memory.state, tray.memory.claim))
      std::ranges::copy(tray.nodes, std::back_inserter(cut_off));
  }
  state.nodes.clear();
  for (const auto& [word, names] : nodes) state.nodes[word] = compress_hostlist(names);
  state.cut_off = compress_hostlist(cut_off);
  std::string text = stored_text(trays);
  if (text != last_trays_) folder_.replace("trays.json", text);
  last_trays_ = std::move(text);
  text = stored_text(state);
  if (folder_.read("state.json") != text) folder_.replace("state.json", text);
}

void RollStore::set_detached(bool detached) const {
  detached ? folder_.replace("detached", "") : folder_.remove("detached");
}

void RollStore::set_aside() const {
  constexpr std::size_t kept = max_node_name_length - 12;
  put(RollOrder{.serial = order().serial + 1, .wish = Wish::cancel});
  folder_.move_to(rolls_.path_of(
      fmt::format("{}.{}", name_.substr(0, kept), spec().created.time_since_epoch().count())));
}

Json RollStore::report(bool with_trays) const {
  const RollSpec asked = spec();
  const RollState stands = state();
  const Wish wish = order().wish;
  const bool driven = is_driven();
  const bool has_ended = !driven && (stands.outcome == "finished" || stands.outcome == "cancelled");
  const std::string word = has_ended              ? stands.outcome
                           : wish == Wish::cancel ? "cancelled"
                           : wish == Wish::pause  ? "paused"
                           : driven               ? "running"
                                                  : "stopped";
  Json out{{"name", name_},
           {"state", word},
           {"driven", driven},
           {"owner", asked.owner},
           {"created", asked.created},
           {"reason", text_or_none(asked.reason)},
           {"why_stopped", text_or_none(word == "stopped" ? stands.why : "")},
           {"expected_end", word == "running" ? stands.expected_end : WallTime{}},
           {"counts", stands.trays},
           {"nodes", stands.nodes},
           {"needs", needs_of(name_, wish == Wish::cancel ? "cancelled" : word, stands, driven,
                              is_detached())}};
  if (!with_trays) return out;
  Json& options = out["options"] = asked;
  for (const char* shown : {"name", "key", "owner", "created", "reason"}) options.erase(shown);
  out["log"] = asked.detach ? Json(log_path()) : Json();
  out["trays"] = Json::array();
  for (const auto& tray : trays()) out["trays"].push_back(tray_report(tray));
  return out;
}

}  // namespace sharedio
