// A plugin's own copy of the part of fmt that is otherwise a shared library. It is compiled without
// inlining, so each function that these two calls reach is there for the linker to find.
#define FMT_HEADER_ONLY
#include <fmt/format.h>

namespace sharedio {

[[gnu::used]] void reach_fmt(fmt::string_view format, fmt::format_args arguments) {
  fmt::vprint(stderr, fmt::vformat(format, arguments), arguments);
}

}  // namespace sharedio
