#include "common/cli/reboot/progress.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "common/cli/changing.h"
#include "common/core/hostlist.h"
#include "common/ipc/facts_json.h"
#include "common/ipc/socket.h"
#include "common/os/log.h"
#include "common/os/machine.h"

namespace sharedio {
namespace {

using enum TrayState;

constexpr winsize usual_window{.ws_row = 24, .ws_col = 80};
constexpr std::size_t bar_width = 20;
constexpr std::size_t max_chatty_trays = 50;

bool can_redraw() {
  const char* term = std::getenv("TERM");
  return ::isatty(STDOUT_FILENO) != 0 && (term == nullptr || std::string_view(term) != "dumb");
}

winsize window() {
  winsize size{};
  const bool known = ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0;
  return known && size.ws_row > 2 && size.ws_col > bar_width ? size : usual_window;
}

bool is_final(TrayState state) { return is_settled(state) || state == failed; }

std::map<TrayState, std::size_t> count_states(const std::vector<Move>& moves) {
  std::map<TrayState, std::size_t> counts;
  for (const auto& move : moves) ++counts[move.state];
  return counts;
}

std::string tally(const std::vector<Move>& moves) {
  Names parts;
  for (const auto& [state, count] : count_states(moves)) {
    parts.push_back(fmt::format("{} {}", count, name_of(state)));
  }
  return join(parts, ", ");
}

void emit(const char* event, Json fields) {
  fields["version"] = message_version;
  fields["event"] = event;
  fields["time"] = now().wall;
  std::puts(json_text(fields).c_str());
  std::fflush(stdout);
}

}  // namespace

Progress::Progress(const std::vector<Tray>& trays, std::string name, bool json)
    : trays_(trays),
      name_(std::move(name)),
      json_(json),
      live_(!json && can_redraw()),
      shown_(trays.size()) {}

std::string Progress::line(std::size_t tray, const Move& move) const {
  std::string text = compress_hostlist(trays_[tray].nodes()) + " " + name_of(move.state);
  const bool waits = !is_final(move.state) && !move.detail.starts_with("step ");
  if (!move.detail.empty()) text += (waits ? ", waits for: " : ": ") + move.detail;
  if (move.until != WallTime{}) text += ", until " + local_time(move.until);
  for (const auto& why : move.left_out) text += "; no reboot for a client: " + why;
  return text;
}

void Progress::report(std::size_t tray, const Move& move, const TrayMemory& memory) {
  const Names last_lines = move.state == failed ? memory.last_lines : Names();
  if (json_) {
    emit("tray", {{"host", trays_[tray].host},
                  {"nodes", trays_[tray].nodes()},
                  {"state", name_of(move.state)},
                  {"detail", move.detail.empty() ? Json() : Json(move.detail)},
                  {"until", move.until},
                  {"turn", move.turn == unknown_time ? WallTime{} : move.turn},
                  {"steps_done", memory.steps.done},
                  {"last_lines", last_lines},
                  {"left_out", move.left_out}});
  } else if (!live_ || is_final(move.state)) {
    note(line(tray, move));
    for (const auto& text : last_lines.size() > 1 ? last_lines : Names()) say("    " + text);
    if (!last_lines.empty() && !memory.output.empty()) say("    All of it is in " + memory.output);
  }
}

void Progress::show(const std::vector<Move>& moves, const std::vector<TrayMemory>& memories) {
  for (std::size_t i = 0; i < moves.size(); ++i) {
    const Move& move = moves[i];
    Move& shown = shown_[i];
    // The jobs of thousands of trays that are not yet in hand are no news.
    const bool quiet =
        !is_out(move.state) && !is_final(move.state) &&
        (move.detail.empty() ||
         (move.until != WallTime{} && (move.state == queued || moves.size() > max_chatty_trays)));
    const bool changed = move.detail != shown.detail || move.until != shown.until;
    if (move.state != shown.state || (changed && !quiet)) report(i, move, memories[i]);
    shown = {.state = move.state, .detail = move.detail, .until = move.until};
  }
  if (live_) draw_board(moves);
}

void Progress::note(const std::string& text) {
  if (json_) return emit("note", {{"text", text}});
  erase_board();
  say(local_time(now().wall) + " " + text);
}

void Progress::kill(const Job& job) {
  json_ ? emit("kill", {{"job", job}}) : note("Killing " + describe(job));
}

void Progress::erase_board() {
  if (board_lines_ > 0) std::fputs(fmt::format("\033[{}F\033[J", board_lines_).c_str(), stdout);
  board_lines_ = 0;
}

void Progress::draw_board(const std::vector<Move>& moves) {
  const winsize size = window();
  const auto ended = std::ranges::count_if(moves, is_final, &Move::state);
  const std::size_t filled = bar_width * static_cast<std::size_t>(ended) / moves.size();
  Names lines{fmt::format("[{:<{}}] {}", std::string(filled, '#'), bar_width, tally(moves))};
  for (const auto state : {returning, checking, working, rebooting, draining, reserved, queued}) {
    for (std::size_t i = 0; i < moves.size() && lines.size() + 1 < size.ws_row; ++i) {
      if (moves[i].state == state) lines.push_back(line(i, moves[i]));
    }
  }
  erase_board();
  // A line that wrapped would leave a part behind. The cut adds three dots.
  for (const auto& text : lines) std::puts(printable(text, size.ws_col - 4U).c_str());
  std::fflush(stdout);
  board_lines_ = lines.size();
}

void Progress::conclude(const std::vector<Move>& moves, const std::string& outcome,
                        const std::string& why) {
  erase_board();
  std::map<TrayState, Names> nodes;
  Names left_out;
  Names cut_off;
  for (std::size_t i = 0; i < moves.size(); ++i) {
    if (is_cut_off(moves[i].state, moves[i].claim))
      std::ranges::copy(trays_[i].nodes(), std::back_inserter(cut_off));
    std::ranges::copy(trays_[i].nodes(), std::back_inserter(nodes[moves[i].state]));
    std::ranges::copy(moves[i].left_out, std::back_inserter(left_out));
  }
  if (json_) {
    Json lists = Json::object();
    for (const auto& [state, names] : nodes) lists[name_of(state)] = compress_hostlist(names);
    return emit("end", {{"outcome", outcome},
                        {"why", why.empty() ? Json() : Json(why)},
                        {"nodes", lists},
                        {"left_out", left_out}});
  }
  say(fmt::format("The roll is {}. Trays: {}.", outcome, tally(moves)));
  if (!why.empty()) say("  It has stopped, since " + why + ".");
  for (const auto& cause : left_out) say("  No reboot for a client: " + cause);
  if (nodes.contains(skipped)) say("  Not rebooted: " + compress_hostlist(nodes[skipped]));
  for (const auto& line : advice_on_failed(nodes[failed], cut_off, "")) say("  " + line);
  const bool has_failed = !nodes[failed].empty();
  if (!name_.empty() && outcome != "cancelled") {
    if (outcome == "interrupted") say("  To carry on: sharedio roll resume " + name_);
    if (has_failed || nodes.contains(skipped))
      say("  To try those again: sharedio roll retry " + name_);
  } else if (name_.empty() && (outcome == "interrupted" || has_failed)) {
    say("  The same command carries on, and checks failed trays again.");
  }
}

}  // namespace sharedio
