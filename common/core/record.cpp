#include "common/core/record.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace sharedio {
namespace {

constexpr std::string_view prefix = "sharedio: ";
constexpr std::string_view tail_start = " [sio1 ";
constexpr std::string_view earlier_start = "; ";
constexpr std::string_view mark_start = " : ";
constexpr std::size_t max_text = 400;

constexpr std::array<std::string_view, 10> cause_names{
    "request", "host_reset", "link",  "health", "partner_fault",
    "service", "guard",      "power", "roll",   "released"};
constexpr std::array stage_names{"waiting", "asked", "resetting", "failed"};
constexpr std::array next_names{"none", "resume", "down"};

// Slurm appends these during a reboot, but replaces a whole reason that contains one already. So a
// record stores them as letters.
constexpr std::array<std::pair<char, std::string_view>, 3> marks{
    {{'i', "reboot issued"}, {'c', "reboot complete"}, {'t', "reboot timed out"}}};

// Takes the marks off the end of `reason`, and returns their letters.
std::string take_marks(std::string_view& reason) {
  std::string letters;
  for (;;) {
    const auto* mark =
        std::ranges::find_if(marks, [&](const auto& m) { return reason.ends_with(m.second); });
    if (mark == marks.end()) return letters;
    const auto before = reason.substr(0, reason.size() - mark->second.size());
    if (!before.empty() && !before.ends_with(mark_start)) return letters;
    letters.insert(letters.begin(), mark->first);
    reason = before.substr(0, before.empty() ? 0 : before.size() - mark_start.size());
  }
}

template <typename Enum>
bool read_enum(const auto& names, std::string_view word, Enum& value) {
  const auto found = std::ranges::find(names, word);
  if (found != names.end()) value = static_cast<Enum>(found - names.begin());
  return found != names.end();
}

// The words of a tail that stand alone.
auto flags_of(auto& record) {
  using Flag = std::pair<std::string_view, decltype(&record.off)>;
  return std::array{Flag{"drain", &record.earlier.drain},
                    Flag{"fail", &record.earlier.fail},
                    Flag{"down", &record.earlier.down},
                    Flag{"spans", &record.spans},
                    Flag{"off", &record.off},
                    Flag{"cycled", &record.cycled},
                    Flag{"forget", &record.forget}};
}

// Words that this release does not know are skipped, so a later one may add some.
void read_field(Record& record, std::string_view key, std::string_view value) {
  if (value.empty()) {
    for (const auto& [name, flag] : flags_of(record)) *flag = *flag || key == name;
    return;
  }
  if (key == "stage") read_enum(stage_names, value, record.stage);
  if (key == "next") read_enum(next_names, value, record.next);
  if (key == "boot") record.boot = boot_tag(value);
  if (key == "job") record.job = parse_number<JobId>(value).value_or(0);
  if (key == "claim") record.claim = is_tag(value) ? value : "";
  if (key == "port") record.port = value;
  if (key == "until" || key == "since") {
    (key == "until" ? record.until : record.since) =
        WallTime(std::chrono::seconds(parse_number<std::uint32_t>(value).value_or(0)));
  }
}

}  // namespace

const char* name_of(Cause cause) { return cause_names.at(static_cast<std::size_t>(cause)).data(); }
const char* name_of(Stage stage) { return stage_names.at(static_cast<std::size_t>(stage)); }

Cause cause_of(ClaimKind kind) {
  using enum Cause;
  constexpr std::array causes{request, guard, service, power, roll, service};
  return causes.at(static_cast<std::size_t>(kind));
}

const char* headline_of(const Record& record) {
  if (record.stage == Stage::failed) return "failed";
  if (record.cause == Cause::roll) return record.stage == Stage::waiting ? "roll due" : "rolling";
  constexpr std::array headlines{"reboot due", "host reset", "link down", "bad link", "tray fault",
                                 "repair",     "guarded",    "power",     "",         "returning"};
  return headlines.at(static_cast<std::size_t>(record.cause));
}

Names fields_of(const Record& record) {
  Names fields{name_of(record.cause)};
  const auto add = [&](bool wanted, std::string_view key, const auto& value) {
    if (wanted) fields.push_back(fmt::format("{}={}", key, value));
  };
  add(record.stage != Stage::waiting, "stage", name_of(record.stage));
  add(record.next != NextState::none, "next", next_names.at(static_cast<std::size_t>(record.next)));
  add(!record.boot.empty(), "boot", record.boot);
  add(record.since != WallTime{}, "since", record.since.time_since_epoch().count());
  add(record.job != 0, "job", record.job);
  add(!record.port.empty() && record.port.find_first_of(" ,[]") == std::string::npos, "port",
      record.port);
  add(!record.claim.empty(), "claim", record.claim);
  add(record.until != WallTime{}, "until", record.until.time_since_epoch().count());
  for (const auto& [name, flag] : flags_of(record)) {
    if (*flag) fields.emplace_back(name);
  }
  return fields;
}

std::optional<Record> record_from(const std::vector<std::string_view>& fields) {
  Record record;
  if (!read_enum(cause_names, fields.front(), record.cause)) return std::nullopt;
  for (const auto field : fields) {
    const auto key = field.substr(0, field.find('='));
    read_field(record, key, field.substr(std::min(key.size() + 1, field.size())));
  }
  return record;
}

std::string format_record(const Record& record) {
  std::string_view earlier = record.earlier.reason;
  const std::string letters = take_marks(earlier);
  Names tail = fields_of(record);
  if (!letters.empty()) tail.push_back("marks=" + letters);
  if (!earlier.empty()) tail.push_back(fmt::format("was={}", earlier.size()));
  return fmt::format("{}{}{}{}{}{}]", prefix, printable(record.text, max_text),
                     earlier.empty() ? "" : earlier_start, earlier, tail_start, join(tail, " "));
}

std::optional<Record> parse_record(std::string_view reason) {
  if (!reason.starts_with(prefix)) return std::nullopt;
  const std::string appended = take_marks(reason);
  const auto tail_at = reason.rfind(tail_start);
  if (!reason.ends_with(']') || tail_at == std::string_view::npos || tail_at < prefix.size()) {
    return std::nullopt;
  }
  auto text = reason.substr(prefix.size(), tail_at - prefix.size());
  auto tail = reason.substr(tail_at + tail_start.size());
  tail.remove_suffix(1);

  const auto words = split(tail, ' ');
  auto found = record_from(words);
  if (!found) return std::nullopt;
  Record& record = *found;
  std::string letters;
  for (const auto word : words) {
    if (word.starts_with("marks=")) letters = word.substr(word.find('=') + 1);
    if (!word.starts_with("was=")) continue;
    const auto length = parse_number<std::uint32_t>(word.substr(word.find('=') + 1));
    if (!length || *length + earlier_start.size() > text.size()) return std::nullopt;
    record.earlier.reason = text.substr(text.size() - *length);
    text.remove_suffix(*length + earlier_start.size());
  }
  record.text = text;
  for (const char letter : letters + appended) {
    for (const auto& [known, mark] : marks) {
      if (letter == known && !contains(record.earlier.reason, mark)) {
        record.earlier.reason = with_reboot_marks(record.earlier.reason, mark);
      }
    }
  }
  return found;
}

std::optional<Record> command_in(const Record& record) {
  for (auto layer = std::optional(record); layer; layer = parse_record(layer->earlier.reason)) {
    if (is_commands(layer->cause)) return layer;
  }
  return std::nullopt;
}

Earlier beneath(const Record& record) {
  const auto inner = parse_record(record.earlier.reason);
  return inner ? beneath(*inner) : record.earlier;
}

std::string without_reboot_marks(std::string_view reason) {
  take_marks(reason);
  return std::string(reason);
}

std::string with_reboot_marks(const std::string& reason, std::string_view words) {
  return fmt::format("{}{}{}", reason, reason.empty() || words.empty() ? "" : mark_start, words);
}

std::string without_down_marks(std::string reason) {
  constexpr std::string_view silent = " : Not responding";
  // 22.05 would have erased this word of ours with the resume.
  const bool is_stale = reason.starts_with("resumed : ");
  const auto end = is_stale ? 0 : reason.rfind(']') + 1;
  if (!is_stale && !parse_record(std::string_view(reason).substr(0, end))) return reason;
  if (const auto at = reason.find(" : ResumeTimeout reached", end); at != std::string::npos)
    return reason.substr(at + mark_start.size());
  const auto at = reason.find(silent, end);
  if (at == std::string::npos) return reason;
  return is_stale ? reason.substr(at + mark_start.size()) : reason.erase(at, silent.size());
}

std::string without_slurms_marks(std::string text) {
  for (const auto& [letter, mark] : marks) {
    for (auto at = text.find(mark); at != std::string::npos; at = text.find(mark)) {
      text[at + mark.find(' ')] = '-';
    }
  }
  return text;
}

bool ends_in_admins_down(const Record& record) {
  return record.earlier.reason.ends_with("reboot complete");
}

bool reboot_timed_out(const Node& node) {
  // With ReturnToService=2, the node's next report counts as its return, and keeps a next state
  // DOWN.
  return node.down && !node.reboot_issued &&
         (node.reason.ends_with("reboot timed out") ||
          node.reason.ends_with("reboot timed out : reboot complete"));
}

std::string boot_tag(std::string_view boot_id) {
  std::string tag;
  for (const char c : boot_id) {
    if (std::isalnum(static_cast<unsigned char>(c)) != 0) tag += c;
  }
  if (tag.size() <= boot_tag_length) return tag;
  return fmt::format("{:08x}", stable_hash(tag));
}

}  // namespace sharedio
