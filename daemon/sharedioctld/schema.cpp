#include "daemon/sharedioctld/schema.h"

#include <fmt/core.h>

#include "common/core/error.h"
#include "common/core/text.h"

namespace sharedio {
namespace {

constexpr int application_id = 0x53494f43;  // SIOC
constexpr int schema_version = 1;

// Times are seconds since the epoch. A body is the JSON of common/controller/messages.h. A row's
// key is all that a sender needs to send it again without doubling it.
constexpr const char* tables[] = {
    "CREATE TABLE events (node TEXT COLLATE NOCASE, time INTEGER, id TEXT, body TEXT NOT NULL,"
    " PRIMARY KEY (node, time, id)) WITHOUT ROWID",
    "CREATE INDEX events_by_time ON events (time)",
    "CREATE TABLE entries (node TEXT COLLATE NOCASE, time INTEGER, id TEXT, revision INTEGER NOT "
    "NULL,"
    " body TEXT NOT NULL, PRIMARY KEY (node, time, id)) WITHOUT ROWID",
    "CREATE INDEX entries_by_time ON entries (time)",
    "CREATE TABLE nodes (node TEXT COLLATE NOCASE PRIMARY KEY, since INTEGER NOT NULL,"
    " repaired INTEGER NOT NULL DEFAULT 0, keepsake TEXT NOT NULL DEFAULT '{}') WITHOUT ROWID",
    "CREATE TABLE problems (key TEXT PRIMARY KEY, body TEXT NOT NULL) WITHOUT ROWID",
};

[[noreturn]] void reject_damaged(const std::string& what) {
  throw InputError(
      what +
      ". It is left as it is. Restore a copy, or move it and its -wal file away to start afresh");
}

// Returns whether the file is new.
bool examine(Database& database, const std::string& path) {
  if (database.value("SELECT count(*) FROM sqlite_master") == "0" &&
      database.value("PRAGMA user_version") == "0")
    return true;
  if (database.value("PRAGMA application_id") != std::to_string(application_id))
    throw InputError(path + ": is another program's database");
  if (const auto version = database.value("PRAGMA user_version");
      version != std::to_string(schema_version)) {
    throw InputError(fmt::format("{}: its schema has version {}, and this release knows only {}",
                                 path, version, schema_version));
  }
  if (const auto verdict = database.value("PRAGMA quick_check(1)"); verdict != "ok")
    reject_damaged(fmt::format("{}: is damaged: {}", path, split(verdict, '\n').back()));
  return false;
}

}  // namespace

void prepare_database(Database& database, const std::string& path) {
  bool is_new = false;
  try {
    is_new = examine(database, path);
  } catch (const DatabaseError& error) {
    if (error.is_damage) reject_damaged(error.what());
    throw;
  }
  database.run("PRAGMA journal_mode = WAL");
  // Nothing is acknowledged before it is on the disk.
  database.run("PRAGMA synchronous = FULL");
  if (!is_new) return;
  database.run("BEGIN IMMEDIATE");
  for (const char* table : tables) database.run(table);
  database.run(fmt::format("PRAGMA application_id = {}", application_id));
  database.run(fmt::format("PRAGMA user_version = {}", schema_version));
  database.run("COMMIT");
}

}  // namespace sharedio
