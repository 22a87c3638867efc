// A command's entries in the log, one for each of its trays. Without ControllerHost, and in a dry
// run, it does nothing.
#pragma once

#include <functional>
#include <unordered_map>

#include "common/watch/entry.h"

namespace sharedio {

class Logbook {
 public:
  Logbook(const Names& nodes, const std::string& action, const std::string& reason, bool dry_run);

  // For a stored roll, which sharedioctld may drive.
  void name_roll(const std::string& name, const std::string& owner);

  // Returns what `work` returns. Every entry has ended and is sent by then, even if that throws.
  int during(const std::function<int()>& work);

  // These change the entry of the node's tray, or every entry. One that has ended stays as it is.
  void note(const std::string& node, const std::string& result, bool ends);
  void note(const std::string& result, bool ends);
  void note_job(const Job& job, bool is_killed);

  // The entries that have changed. It takes at most a few seconds.
  void send();

 private:
  void change(std::size_t index, const std::function<void(Entry&)>& changer);

  std::vector<Entry> entries_;
  std::unordered_map<std::string, std::size_t> places_;
  std::vector<bool> is_unsent_;
};

// For what is over at once.
void log_deed(const Names& nodes, const std::string& action, const std::string& reason,
              const std::string& result);

}  // namespace sharedio
