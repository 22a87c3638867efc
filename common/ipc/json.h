// JSON text in and out, and the JSON form of times.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "common/core/time.h"

namespace sharedio {

using Json = nlohmann::json;

// One line. Bytes that are not UTF-8 become U+FFFD, and all else outside ASCII is escaped.
std::string json_text(const Json& value);

// One JSON object. Throws InputError on anything else, or on nesting deep enough to exhaust the
// stack of whoever copies it.
Json parse_json_object(std::string_view text);

}  // namespace sharedio

namespace nlohmann {

template <typename Rep, typename Period>
struct adl_serializer<std::chrono::duration<Rep, Period>> {
  using Value = std::chrono::duration<Rep, Period>;
  static void to_json(json& out, Value value) { out = value.count(); }
  static void from_json(const json& in, Value& value) { value = Value(in.get<Rep>()); }
};

// Seconds since the epoch, or null for "never".
template <>
struct adl_serializer<sharedio::WallTime> {
  static void to_json(json& out, sharedio::WallTime time) {
    out = time == sharedio::WallTime{} ? json() : json(time.time_since_epoch());
  }
  static void from_json(const json& in, sharedio::WallTime& time) {
    time = in.is_null() ? sharedio::WallTime{} : sharedio::WallTime(in.get<std::chrono::seconds>());
  }
};

template <typename Value>
struct adl_serializer<std::optional<Value>> {
  static void to_json(json& out, const std::optional<Value>& value) {
    out = value ? json(*value) : json();
  }
  static void from_json(const json& in, std::optional<Value>& value) {
    value = in.is_null() ? std::nullopt : std::optional(in.get<Value>());
  }
};

}  // namespace nlohmann

// Both conversions for a struct's named members. A member that the JSON lacks keeps its default, so
// a release reads what an earlier one wrote.
#define SHAREDIO_JSON_MEMBER_IN(member) \
  if (const auto found = in.find(#member); found != in.end()) found->get_to(value.member);
#define SHAREDIO_JSON_MEMBER_OUT(member) out[#member] = value.member;
#define SHAREDIO_JSON(Type, ...)                                                     \
  inline void to_json(Json& out, const Type& value) {                                \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(SHAREDIO_JSON_MEMBER_OUT, __VA_ARGS__)) \
  }                                                                                  \
  inline void from_json(const Json& in, Type& value) { /* NOLINT(*-parentheses) */   \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(SHAREDIO_JSON_MEMBER_IN, __VA_ARGS__))  \
  }
