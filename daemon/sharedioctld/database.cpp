#include "daemon/sharedioctld/database.h"

#include <fmt/core.h>
#include <sqlite3.h>

namespace sharedio {
namespace {

// An admin's sqlite3 may hold the database for a moment.
constexpr int busy_milliseconds = 3000;

}  // namespace

void Database::Close::operator()(sqlite3* connection) const noexcept { sqlite3_close(connection); }
void Database::Close::operator()(sqlite3_stmt* statement) const noexcept {
  sqlite3_finalize(statement);
}

std::int64_t Database::Row::number(int column) const {
  return sqlite3_column_int64(statement_, column);
}

std::string Database::Row::text(int column) const {
  const auto* bytes = reinterpret_cast<const char*>(sqlite3_column_text(statement_, column));
  return bytes == nullptr ? "" : std::string(bytes, sqlite3_column_bytes(statement_, column));
}

Database::Database(std::string path) : path_(std::move(path)) {
  sqlite3* opened = nullptr;
  const int code = sqlite3_open(path_.c_str(), &opened);
  connection_.reset(opened);
  check(code);
  sqlite3_busy_timeout(opened, busy_milliseconds);
  sqlite3_db_config(opened, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
}

void Database::check(int code) const {
  if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE) return;
  throw DatabaseError(fmt::format("{}: {}", path_, sqlite3_errmsg(connection_.get())),
                      code == SQLITE_CORRUPT || code == SQLITE_NOTADB);
}

void Database::run(const std::string& sql, const Values& values,
                   const std::function<bool(const Row&)>& visit) {
  auto& prepared = statements_[sql];
  if (!prepared) {
    sqlite3_stmt* made = nullptr;
    check(sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &made, nullptr));
    prepared.reset(made);
  }
  const std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_reset)> statement(prepared.get(),
                                                                          sqlite3_reset);
  for (int place = 1; const auto& value : values) {
    const auto* text = std::get_if<std::string>(&value);
    check(text == nullptr
              ? sqlite3_bind_int64(statement.get(), place, std::get<std::int64_t>(value))
              : sqlite3_bind_text(statement.get(), place, text->data(),
                                  static_cast<int>(text->size()), nullptr));
    ++place;
  }
  for (;;) {
    const int code = sqlite3_step(statement.get());
    check(code);
    if (code == SQLITE_DONE || (visit && !visit(Row(statement.get())))) return;
  }
}

std::string Database::value(const std::string& sql, const Values& values) {
  std::string found;
  run(sql, values, [&](const Row& row) { return found = row.text(0), false; });
  return found;
}

int Database::changes() const { return sqlite3_changes(connection_.get()); }

void Database::require_in_place() const {
  int has_moved = 0;
  sqlite3_file_control(connection_.get(), "main", SQLITE_FCNTL_HAS_MOVED, &has_moved);
  if (has_moved != 0)
    throw DatabaseError(path_ + ": has been moved or deleted. Restart sharedioctld", true);
}

void Database::roll_back() noexcept {
  sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
}

}  // namespace sharedio
