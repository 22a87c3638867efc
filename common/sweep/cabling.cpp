#include "common/sweep/cabling.h"

#include <fmt/core.h>

#include <set>
#include <utility>

#include "common/core/error.h"
#include "common/core/hostlist.h"
#include "common/topology/cursor.h"

namespace sharedio::sweep {
namespace {

using Words = std::vector<std::string_view>;

constexpr std::string_view nothing = "-";

std::string format_end(const End& end) {
  return fmt::format("{:#x} {} {}", end.at.guid, end.at.number,
                     end.name.empty() ? std::string(nothing) : escaped(end.name));
}

End end_in(const Words& words, std::size_t first) {
  End end{.name = words[first + 2] == nothing ? "" : printable(unescaped(words[first + 2]), 300)};
  const std::string text = lower(words[first]);
  topology::Cursor guid(text);
  const auto port = parse_number<std::uint8_t>(words[first + 1]);
  if (!guid.take("0x") || !guid.take_number(end.at.guid, 16) || !guid.rest().empty() || !port) {
    throw InputError(fmt::format("'{} {}' is no GUID and port", printable(words[first], 30),
                                 printable(words[first + 1], 10)));
  }
  end.at.number = *port;
  return end;
}

class CablingReader {
 public:
  void read(std::string line) {
    std::ranges::replace(line, '\t', ' ');
    Words words = split(line, ' ');
    std::erase(words, "");
    if (words.empty() || words[0].starts_with('#')) return;
    const std::string kind = lower(words[0]);
    if (has_ended) throw InputError("this comes after the line 'end'");
    if (!std::exchange(has_begun_, true)) {
      if (kind != "sharedio-cabling") throw InputError("this is no file of sharedio fabric --save");
      if (words.back() != "1") throw InputError("it is from a later release");
    } else if (kind == "end") {
      has_ended = true;
      if (parse_number<std::size_t>(words.back()) != cabling.size())
        throw InputError(fmt::format("its count is not that of the cables, {}", cabling.size()));
    } else if ((kind == "adapter" || kind == "switch") && words.size() == 9) {
      add(words, kind == "switch");
    } else {
      throw InputError("the line is cut off or damaged");
    }
  }

  Cabling cabling;
  bool has_ended = false;

 private:
  void add(const Words& words, bool is_switch) {
    Link& link = cabling.emplace_back(Link{.lower = end_in(words, 1), .upper = end_in(words, 4)});
    link.lower.is_switch = is_switch;
    if (words[7] != nothing) link.rate = printable(unescaped(words[7]), 20);
    if (words[8] != nothing) link.nodes = expand_hostlist(words[8], 64);
    for (const End* end : {&link.lower, &link.upper}) {
      if (!ports_.insert(end->at).second) throw InputError(describe(*end) + " has two cables");
    }
  }

  bool has_begun_ = false;
  std::set<SwitchPort> ports_;
};

}  // namespace

std::string format_cabling(const Cabling& cabling) {
  std::string text = "sharedio-cabling 1\n";
  for (const auto& link : cabling) {
    text += fmt::format("{} {} {} {} {}\n", link.lower.is_switch ? "switch" : "adapter",
                        format_end(link.lower), format_end(link.upper),
                        link.rate.empty() ? std::string(nothing) : escaped(link.rate),
                        link.nodes.empty() ? std::string(nothing) : compress_hostlist(link.nodes));
  }
  return text + fmt::format("end {}\n", cabling.size());
}

Cabling read_cabling(std::string_view text, const std::string& file) {
  CablingReader reader;
  topology::for_each_text_line(text, [&](std::string_view line, std::size_t number) {
    try {
      reader.read(std::string(line));
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}:{}: {}", file, number, error.what()));
    }
  });
  if (!reader.has_ended) throw InputError(file + ": is cut off, since it has no line 'end'");
  return std::move(reader.cabling);
}

}  // namespace sharedio::sweep
