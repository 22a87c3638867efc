// The agent's memory in /run, where it outlives the daemon but not the boot.
#pragma once

#include <string>

#include "common/protocol/memory.h"

namespace sharedio {

// A new memory if the file is missing, unreadable, or from another boot.
Memory load_memory(const std::string& path, const std::string& boot);
// When the prolog last refused a job, which it may have done with no daemon to tell.
WallTime load_refusal(const std::string& path);
// A gate that finds no daemon leaves its request here, since a crash of slurmctld may lose it. The
// daemon takes it once.
void journal_request(const std::string& path, const Record& request);
std::optional<Record> take_journal(const std::string& path);

void save_memory(const std::string& path, const Memory& memory);

}  // namespace sharedio
