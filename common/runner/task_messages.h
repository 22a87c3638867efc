// A roll's task, as it passes from sharediod to the helper that runs it, and back to the roll.
#pragma once

#include "common/core/text.h"
#include "common/ipc/json.h"
#include "common/os/subprocess.h"

namespace sharedio {

// The files in a task's folder.
inline constexpr const char* task_order_file = "order.json";
inline constexpr const char* task_output_file = "output";
inline constexpr const char* task_end_file = "end.json";

// Escaped, signed and encoded, this much output still fits into a reply.
inline constexpr std::size_t task_output_piece = 128'000;

struct TaskOrder {
  Names command;
  std::chrono::seconds limit{};
};

struct TaskEnd {
  std::string error;       // Empty if it has succeeded.
  bool may_go_on = false;  // It was cut short, so what it had started may still run.
};

struct TaskReport {
  std::optional<TaskEnd> end;
  std::string output;  // Escaped, from the offset that was asked for.
  bool has_more = false;
};

inline TaskEnd end_of(const Outcome& outcome) {
  return {outcome.ok() ? "" : outcome.describe(), outcome.was_cut_short()};
}

SHAREDIO_JSON(TaskOrder, command, limit)
SHAREDIO_JSON(TaskEnd, error, may_go_on)
SHAREDIO_JSON(TaskReport, end, output, has_more)

}  // namespace sharedio
