#include "common/features/cpu.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "common/features/generations.h"

namespace sharedio {
namespace {

constexpr std::size_t max_model_length = 16;

// The fields of the first processor, in lower case.
class Fields {
 public:
  explicit Fields(std::string_view cpuinfo) {
    if (cpuinfo.starts_with("\xef\xbb\xbf")) cpuinfo.remove_prefix(3);
    for (const auto line : split(cpuinfo, '\n')) {
      const auto colon = line.find(':');
      if (colon == std::string_view::npos) continue;
      const auto key = lower(trim(line.substr(0, colon)));
      const bool fresh = values_.emplace(key, lower(trim(line.substr(colon + 1)))).second;
      if (!fresh && key == "processor") break;
    }
  }

  std::string_view text(const std::string& key) const {
    const auto found = values_.find(key);
    return found == values_.end() ? std::string_view() : found->second;
  }

  int number(const std::string& key) const {
    auto digits = text(key);
    const bool hex = digits.starts_with("0x");
    if (hex) digits.remove_prefix(2);
    int value = -1;
    std::from_chars(digits.data(), digits.data() + digits.size(), value, hex ? 16 : 10);
    return value;
  }

 private:
  std::map<std::string, std::string> values_;
};

bool is_digit(char c) { return c >= '0' && c <= '9'; }

// The runs of characters that a feature may hold.
Names words_of(std::string_view text) {
  Names words(1);
  for (const char c : text) {
    if (is_digit(c) || (c >= 'a' && c <= 'z') || c == '_') {
      words.back() += c;
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

// "xeon(r) cpu e5-2680 v3 @ 2.50ghz" gives 2680v3, and "epyc 7h12 64-core" gives 7h12.
std::string model_number(std::string_view name) {
  const Names words = words_of(name.substr(0, name.find('@')));
  for (auto word = words.begin(); word != words.end(); ++word) {
    const auto digits = std::ranges::count_if(*word, is_digit);
    if (digits < 2 || word->size() < 4 || word->size() > max_model_length) continue;
    // "13th Gen", and a virtual machine's "kvm64" or "2.00GHz".
    if (word->ends_with("th") || word->ends_with("hz") || word->starts_with("kvm")) continue;
    const auto next = word + 1;
    const bool version =
        next != words.end() && next->size() == 2 && next->front() == 'v' && is_digit(next->back());
    return version ? *word + *next : *word;
  }
  return {};
}

void add_instruction_sets(Cpu& cpu, const Names& flags) {
  struct Set {
    const char* flag;
    const char* name;
    bool vectors;  // One of the ladder of vector widths, narrowest first.
    bool listed;   // Worth asking for as "at least".
  };
  static constexpr Set sets[] = {
      {"sse4_2", "sse4", true, false},     {"avx", "avx", true, false},
      {"avx2", "avx2", true, true},        {"avx512f", "avx512", true, true},
      {"amx_tile", "amx", false, true},    {"asimd", "neon", true, false},
      {"sve", "sve", true, true},          {"sve2", "sve2", true, true},
      {"altivec", "altivec", true, false},
  };
  for (const auto& set : sets) {
    if (!contains(flags, set.flag)) continue;
    if (set.vectors) cpu.widest_vectors = set.name;
    if (set.listed) cpu.instruction_sets.emplace_back(set.name);
  }
}

Cpu identify_x86(const Fields& fields) {
  static const std::map<std::string_view, const char*> vendors{
      {"genuineintel", "intel"}, {"authenticamd", "amd"}, {"hygongenuine", "hygon"}};
  Cpu cpu;
  if (const auto vendor = vendors.find(fields.text("vendor_id")); vendor != vendors.end()) {
    cpu.vendor = vendor->second;
    cpu.generation = generation_of(cpu.vendor, fields.number("cpu family"), fields.number("model"),
                                   fields.number("stepping"));
  }
  cpu.model = model_number(fields.text("model name"));
  add_instruction_sets(cpu, words_of(fields.text("flags")));
  return cpu;
}

// Arm's kernel names the designer of the core, and no product.
Cpu identify_arm(const Fields& fields) {
  static const std::map<int, const char*> vendors{
      {0x41, "arm"},    {0x43, "cavium"},   {0x46, "fujitsu"}, {0x48, "hisilicon"},
      {0x4e, "nvidia"}, {0x51, "qualcomm"}, {0x61, "apple"},   {0xc0, "ampere"}};
  Cpu cpu;
  if (const int designer = fields.number("cpu implementer"); designer >= 0) {
    cpu.vendor =
        vendors.contains(designer) ? vendors.at(designer) : fmt::format("arm_{:02x}", designer);
    cpu.generation = generation_of(cpu.vendor, 0, fields.number("cpu part"), 0);
  }
  add_instruction_sets(cpu, words_of(fields.text("features")));
  return cpu;
}

// "POWER9, altivec supported", or "POWER8NVL (raw), ...".
Cpu identify_power(const Fields& fields) {
  const auto name = fields.text("cpu");
  int series = -1;
  std::from_chars(name.data() + std::string_view("power").size(), name.data() + name.size(),
                  series);
  Cpu cpu{.vendor = "ibm", .generation = generation_of("ibm", 0, series, 0)};
  add_instruction_sets(cpu, words_of(name));
  return cpu;
}

}  // namespace

Cpu identify_cpu(std::string_view cpuinfo) {
  const Fields fields(cpuinfo);
  if (!fields.text("cpu implementer").empty()) return identify_arm(fields);
  if (fields.text("cpu").starts_with("power")) return identify_power(fields);
  return identify_x86(fields);
}

}  // namespace sharedio
