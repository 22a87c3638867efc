// All that sharedioctld remembers. Any thread may call it, and a write is on the disk when it
// returns. Once the file has been found damaged, nothing more is written to it.
#pragma once

#include <mutex>

#include "common/controller/client.h"
#include "common/controller/messages.h"
#include "daemon/sharedioctld/database.h"

namespace sharedio {

inline constexpr std::size_t max_rows_per_node = 1000;

enum class Table { entries, events };

class Store {
 public:
  explicit Store(const std::string& directory);

  // Returns when the node was last cleared.
  WallTime put(const Report& report, WallTime now);
  void put(const std::vector<Entry>& entries);
  void put(const Problems& problems);
  void note_repair(const Names& nodes, WallTime time);
  void expire(WallTime before);

  Recall recall(const std::string& node, WallTime drops_since);
  // The node's newest in the span: at most `max_rows_per_node`, of about `room` bytes together.
  Stored<std::string> rows(Table table, const std::string& node, const Span& span,
                           std::size_t room);
  Names logged_nodes(const Span& span);
  Problems problems();

  // Why a write has last failed, if one has since that time.
  std::string failure(Uptime since);
  // Leaves all in the one file, and lets no other write begin.
  void close();

 private:
  struct Job {
    const std::function<void()>& work;
    bool done = false;
    std::string error;
  };

  void write(const std::function<void()>& work);
  void read(const std::function<void()>& work);
  void note_failure(const DatabaseError& error);
  void insert(const Entry& entry);

  std::string path_;
  Database writer_;
  Database reader_;
  std::mutex writing_;
  std::mutex reading_;

  std::mutex mutex_;  // For those below.
  std::vector<Job*> queue_;
  std::string failure_;
  Uptime failed_ = Uptime::min();
  bool is_damaged_ = false;
};

}  // namespace sharedio
