// The daemon's Unix socket, as its callers see it: one JSON object per line, in each direction.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "common/core/time.h"

namespace sharedio {

inline constexpr const char* run_directory = "/run/sharedio";
inline constexpr const char* socket_path = "/run/sharedio/sharediod.sock";
// The daemon's memory, and when the prolog last refused a job.
inline constexpr const char* cache_path = "/run/sharedio/state.json";
inline constexpr const char* diary_path = "/run/sharedio/diary.json";
inline constexpr const char* journal_path = "/run/sharedio/request";
inline constexpr const char* refusal_path = "/run/sharedio/refusal.json";
inline constexpr const char* tasks_path = "/run/sharedio/tasks";
// Root hands a roll to sharedioctld here.
inline constexpr const char* controller_socket_path = "/run/sharedioctld/sharedioctld.sock";
inline constexpr int message_version = 1;
inline constexpr std::size_t max_request_size = std::size_t{64} << 10;
inline constexpr std::size_t max_reply_size = std::size_t{4} << 20;

// Throws if no daemon answers in time, or if it answers with an error.
nlohmann::json ask_daemon(const nlohmann::json& request, Duration deadline = 2s);
nlohmann::json ask_on_socket(const char* program, const char* path, const nlohmann::json& request,
                             Duration deadline);

}  // namespace sharedio
