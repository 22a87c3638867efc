// Keeps a driver running for each detached roll. A driver is `sharedio roll drive`, apart from this
// daemon, so that a restart of the daemon cuts no step off.
#pragma once

#include <map>

#include "common/server/line_server.h"
#include "daemon/sharedioctld/fleet.h"

namespace sharedio {

class RollKeeper {
 public:
  RollKeeper(const std::string& config_path, const Latest<Fleet>& fleet);

  [[noreturn]] void run();
  // On the local socket, where root hands a roll over.
  Conversation converse(int fd);

 private:
  void hand_over(const std::string& line);
  void tend(const Settings& settings, const std::string& name, bool is_asked);

  const std::string config_path_;
  const Latest<Fleet>& fleet_;
  std::mutex mutex_;
  std::map<std::string, Uptime> started_;
};

}  // namespace sharedio
