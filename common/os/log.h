// What a program tells people. The log has one line per event on standard error, where the journal
// adds the time.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>

namespace sharedio {

// Safe from any thread. Control characters are escaped.
void log_line(std::string_view line);

// A line on standard output, at once.
void say(const std::string& line);

// From now on both streams are appended to that file, which is closed to others.
void log_to_file(const std::string& path);

// From now on lines go to syslog as well, for a process that outlives its standard error.
void log_to_syslog_too();

template <typename... Arguments>
void log(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  log_line(fmt::format(format, std::forward<Arguments>(arguments)...));
}

}  // namespace sharedio
