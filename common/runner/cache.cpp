#include "common/runner/cache.h"

#include "common/os/file.h"
#include "common/os/log.h"
#include "common/runner/peer_json.h"

namespace sharedio {

inline void to_json(Json& out, const Record& record) { out = format_record(record); }
inline void from_json(const Json& in, Record& record) {
  record = parse_record(in.get<std::string>()).value();
}

SHAREDIO_JSON(UsedPort, name, guid, number)
SHAREDIO_JSON(Link, used, seen, judged, up, lost, since, fault, faulty_port)
SHAREDIO_JSON(Request, phase, record, began, entered, stored, saved, is_power_up, for_job,
              clients_off, started, unplanned, no_backfill, reserved_from, watched_job, obstacle,
              clock_runs)
SHAREDIO_JSON(Promise, host_boot, given, link_dropped, seal)
SHAREDIO_JSON(Memory, boot, link, registered, boot_wait_over, gate_called, gate_time, request,
              cancelled, promise, has_heard_host, host_has_request, host_going_down, outage, sealed,
              erased, summoned, reason_asleep, down_asleep, refused, refusal_owned, jobs, claims,
              own_claim, disputed_trays, was_up)

Memory load_memory(const std::string& path, const std::string& boot) {
  constexpr std::size_t max_size = std::size_t{1} << 20;
  try {
    if (std::filesystem::exists(path)) {
      auto memory = parse_json_object(read_file(path, max_size)).get<Memory>();
      if (memory.boot == boot) return memory;
    }
  } catch (const std::exception& error) {
    log("ignoring {}: {}", path, error.what());
  }
  return {.boot = boot};
}

WallTime load_refusal(const std::string& path) {
  const Json note = Json::parse(read_attribute(path).value_or(""), nullptr, false);
  return note.is_object() && note.value("time", Json()).is_number()
             ? note.at("time").get<WallTime>()
             : WallTime{};
}

void journal_request(const std::string& path, const Record& request) {
  try {
    std::filesystem::create_directories(std::filesystem::path(path).parent_path());
    replace_file(path, format_record(request));
  } catch (const std::exception& error) {
    log("only Slurm will have this request: {}", error.what());
  }
}

std::optional<Record> take_journal(const std::string& path) {
  const auto text = read_attribute(path);
  std::error_code ignored;
  return text && std::filesystem::remove(path, ignored) ? parse_record(*text) : std::nullopt;
}

void save_memory(const std::string& path, const Memory& memory) {
  replace_file(path, json_text(memory) + "\n");
}

}  // namespace sharedio
