// The drain that a roll keeps on a node, from before its reboot until it has passed its check.
//
//   waiting     For the tray's jobs. It lapses unless the command renews it.
//   resetting   The reboot is asked for. It lapses too, and its text has the links' earlier rate.
//   failed      It stays until the tray passes, or an admin ends it.
#pragma once

#include <optional>
#include <string>

#include "common/core/record.h"

namespace sharedio {

// Also from under the record of a request, which the gate may have put on top.
std::optional<Record> roll_record_of(const Node& node);

// "rolling: n001 (was 400 Gb/s) <rest>", and the number in it. Zero stands for no link, or an
// unknown rate.
std::string text_with_rate(const std::string& start, double gigabits, const std::string& rest);
double earlier_rate(const Record& record);

// Slurm replaces a whole reason that has one of its own marks in it, such as "reboot issued".
std::string without_slurms_marks(std::string text);

}  // namespace sharedio
