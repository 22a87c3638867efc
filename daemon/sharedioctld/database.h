// One connection to SQLite, for one thread at a time. Values reach it only as parameters.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

struct sqlite3;
struct sqlite3_stmt;

namespace sharedio {

// Its text names the file.
struct DatabaseError : std::runtime_error {
  DatabaseError(const std::string& text, bool is_damage)
      : std::runtime_error(text), is_damage(is_damage) {}
  bool is_damage;
};

class Database {
 public:
  using Values = std::vector<std::variant<std::int64_t, std::string>>;

  class Row {
   public:
    explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
    std::int64_t number(int column) const;
    std::string text(int column) const;

   private:
    sqlite3_stmt* statement_;
  };

  // Nothing is written to the file until a statement does so, not even when it is closed.
  explicit Database(std::string path);

  // Calls `visit` for each row, until that returns false.
  void run(const std::string& sql, const Values& values = {},
           const std::function<bool(const Row&)>& visit = nullptr);
  // The first value of the first row. Empty if there is none.
  std::string value(const std::string& sql, const Values& values = {});
  // The rows that the last statement has written.
  int changes() const;
  // Throws if its path no longer leads to it, so that what it writes would be lost.
  void require_in_place() const;
  // Of a transaction, if a failure has not ended that already.
  void roll_back() noexcept;

 private:
  struct Close {
    void operator()(sqlite3* connection) const noexcept;
    void operator()(sqlite3_stmt* statement) const noexcept;
  };

  void check(int code) const;

  std::string path_;
  std::unique_ptr<sqlite3, Close> connection_;
  std::map<std::string, std::unique_ptr<sqlite3_stmt, Close>> statements_;
};

}  // namespace sharedio
