#include "common/ipc/json.h"

#include "common/core/error.h"

namespace sharedio {
namespace {
constexpr int max_depth = 16;
}

std::string json_text(const Json& value) {
  return value.dump(-1, ' ', true, Json::error_handler_t::replace);
}

Json parse_json_object(std::string_view text) {
  // The parser's own depth callback takes quadratic time on long arrays of objects.
  int depth = 0;
  bool quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (quoted && c == '\\') ++i;
    if (c == '"') quoted = !quoted;
    if (!quoted && (c == '}' || c == ']')) --depth;
    if (!quoted && (c == '{' || c == '[') && ++depth > max_depth) {
      throw InputError("the JSON is nested too deeply");
    }
  }
  Json value = Json::parse(text, nullptr, false);
  if (!value.is_object()) throw InputError("expected one JSON object");
  return value;
}

}  // namespace sharedio
