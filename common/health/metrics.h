// A node's health in Prometheus' text format.
#pragma once

#include <string>

#include "common/health/history.h"

namespace sharedio {

std::string format_metrics(const History& history);

}  // namespace sharedio
