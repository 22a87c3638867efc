// slurm.conf's syntax: lines of Key=Value pairs. This file knows no key's meaning.
#pragma once

#include <chrono>
#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/core/text.h"

namespace sharedio {

// Every method throws InputError with the cause. The caller adds the file and line.
struct Pair {
  std::string key;  // As written.
  std::string value;

  bool is(std::string_view name) const { return lower(key) == lower(name); }
  [[noreturn]] void reject(std::string_view wanted) const;

  long long number(long long least, long long most) const;
  std::chrono::seconds seconds(long long least = 0) const;
  bool yes_or_no() const;
  std::string absolute_path() const;
  // Words split at blanks, which single quotes protect. The first is an absolute path.
  Names command() const;

  template <typename Value>
  Value choice(std::initializer_list<std::pair<const char*, Value>> choices) const {
    Names names;
    for (const auto& [name, result] : choices) {
      if (lower(value) == name) return result;
      names.emplace_back(name);
    }
    reject(join(names, " or "));
  }
};

using Line = std::vector<Pair>;

// Null if the line has no such key.
const Pair* find_pair(const Line& line, std::string_view key);
// Throws InputError for any other key, and for one that is there twice. The first names the line.
void allow_only(const Line& line, const Names& keys);

// Calls `visit` for each line that is not empty, with its number. An InputError, whether from the
// syntax or from `visit`, comes out with "file:line: " before it. `include`, if there is one,
// gets the path of each `Include` line.
void for_each_line(std::string_view text, const std::string& file,
                   const std::function<void(const Line&, int)>& visit,
                   const std::function<void(const std::string&)>& include = nullptr);

}  // namespace sharedio
