#include "daemon/sharedioctld/store.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

#include "common/os/descriptor.h"
#include "common/os/log.h"
#include "common/os/machine.h"
#include "daemon/sharedioctld/schema.h"

namespace sharedio {
namespace {

// Other writes get their turn between two such.
constexpr std::int64_t rows_per_expiry = 2000;
constexpr std::size_t max_recalled_drops = max_events / 2;
constexpr std::size_t max_recall_size = 300'000;

std::int64_t seconds_of(WallTime time) { return time.time_since_epoch().count(); }
WallTime time_at(std::int64_t seconds) { return WallTime(std::chrono::seconds(seconds)); }
std::int64_t end_of(const Span& span) {
  return span.until == WallTime{} ? INT64_MAX : seconds_of(span.until);
}
// Within a JSON string each quote has a backslash, so no text can pass for this.
std::string piece_for(const Span& span) {
  return span.roll.empty() ? "{" : "\"roll\":" + json_text(span.roll);
}
const char* name_of(Table table) { return table == Table::entries ? "entries" : "events"; }

// It names users' jobs, so it is root's alone. SQLite gives its other files the same mode.
std::string create_file(const std::string& directory) {
  std::filesystem::create_directories(directory);
  std::string path = directory + "/sharedio.db";
  const Descriptor file(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600), "open " + path);
  ::fchmod(file.get(), 0600);
  return path;
}

}  // namespace

Store::Store(const std::string& directory)
    : path_(create_file(directory)), writer_(path_), reader_(path_) {
  prepare_database(writer_, path_);
}

// Whoever gets the writer commits the work of all who wait, so that a storm shares its fsyncs.
void Store::write(const std::function<void()>& work) {
  Job job{work};
  {
    const std::lock_guard lock(mutex_);
    queue_.push_back(&job);
  }
  const std::lock_guard turn(writing_);
  if (!job.done) {
    std::unique_lock lock(mutex_);
    const auto jobs = std::exchange(queue_, {});
    std::string error = is_damaged_ ? failure_ : "";
    lock.unlock();
    try {
      if (error.empty()) {
        writer_.require_in_place();
        writer_.run("BEGIN IMMEDIATE");
        for (const Job* other : jobs) other->work();
        writer_.run("COMMIT");
      }
    } catch (const std::exception& failure) {
      writer_.roll_back();
      error = failure.what();
      const auto* known = dynamic_cast<const DatabaseError*>(&failure);
      note_failure({error, known != nullptr && known->is_damage});
    }
    for (Job* other : jobs) std::tie(other->done, other->error) = std::pair(true, error);
  }
  if (!job.error.empty()) throw std::runtime_error(job.error);
}

void Store::read(const std::function<void()>& work) {
  const std::lock_guard turn(reading_);
  try {
    work();
  } catch (const DatabaseError& error) {
    if (error.is_damage) note_failure(error);
    throw;
  }
}

void Store::note_failure(const DatabaseError& error) {
  const std::lock_guard lock(mutex_);
  if (is_damaged_) return;
  if (failure_ != error.what() || failed_ < now().uptime - 1h)
    log("cannot store: {}", error.what());
  failure_ = error.what();
  failed_ = now().uptime;
  is_damaged_ = error.is_damage;
}

std::string Store::failure(Uptime since) {
  const std::lock_guard lock(mutex_);
  return is_damaged_ || failed_ >= since ? failure_ : "";
}

void Store::close() {
  writing_.lock();
  reading_.lock();
  if (failure(never).empty()) writer_.run("PRAGMA wal_checkpoint(TRUNCATE)");
}

void Store::insert(const Entry& entry) {
  writer_.run(
      "INSERT INTO entries VALUES (?, ?, ?, ?, ?) ON CONFLICT (node, time, id) DO UPDATE"
      " SET revision = excluded.revision, body = excluded.body WHERE excluded.revision > revision",
      {entry.nodes.front(), seconds_of(entry.time), entry.id, entry.revision, json_text(entry)});
}

WallTime Store::put(const Report& report, WallTime now) {
  WallTime repaired{};
  write([&] {
    writer_.run("INSERT OR IGNORE INTO nodes (node, since) VALUES (?, ?)",
                {report.node, seconds_of(now)});
    if (report.keepsake)
      writer_.run("UPDATE nodes SET keepsake = ? WHERE node = ?",
                  {json_text(*report.keepsake), report.node});
    for (const auto& entry : report.entries) insert(entry);
    for (const auto& event : report.events) {
      writer_.run("INSERT OR REPLACE INTO events VALUES (?, ?, ?, ?)",
                  {report.node, seconds_of(event.time), event.id, json_text(event)});
    }
    repaired = time_at(
        std::stoll(writer_.value("SELECT repaired FROM nodes WHERE node = ?", {report.node})));
  });
  return repaired;
}

void Store::put(const std::vector<Entry>& entries) {
  write([&] {
    for (const auto& entry : entries) insert(entry);
  });
}

void Store::put(const Problems& problems) {
  write([&] {
    writer_.run("DELETE FROM problems");
    for (const auto& [key, problem] : problems)
      writer_.run("INSERT INTO problems VALUES (?, ?)", {key, json_text(problem)});
  });
}

void Store::note_repair(const Names& nodes, WallTime time) {
  write([&] {
    for (const auto& node : nodes)
      writer_.run("UPDATE nodes SET repaired = max(repaired, ?) WHERE node = ?",
                  {seconds_of(time), node});
  });
}

void Store::expire(WallTime before) {
  for (const Table table : {Table::entries, Table::events}) {
    const auto sql = fmt::format(
        "DELETE FROM {0} WHERE (node, time, id) IN (SELECT node, time, id FROM {0} WHERE time < ? "
        "LIMIT ?)",
        name_of(table));
    for (bool more = true; more;) {
      write([&] {
        writer_.run(sql, {seconds_of(before), rows_per_expiry});
        more = writer_.changes() == rows_per_expiry;
      });
      if (more) sleep_for(10ms);
    }
  }
}

Recall Store::recall(const std::string& node, WallTime drops_since) {
  Recall recall;
  read([&] {
    reader_.run("SELECT keepsake, repaired FROM nodes WHERE node = ?", {node},
                [&](const Database::Row& row) {
                  parse_json_object(row.text(0)).get_to(recall.keepsake);
                  recall.repaired = time_at(row.number(1));
                  return false;
                });
  });
  for (const auto& body : rows(Table::events, node, {.since = drops_since}, max_recall_size).rows) {
    if (auto event = parse_json_object(body).get<Event>(); event.is_unplanned_drop())
      recall.drops.push_back(std::move(event));
  }
  if (recall.drops.size() > max_recalled_drops)
    recall.drops.erase(recall.drops.begin(), recall.drops.end() - max_recalled_drops);
  return recall;
}

Stored<std::string> Store::rows(Table table, const std::string& node, const Span& span,
                                std::size_t room) {
  Stored<std::string> found;
  read([&] {
    found.since = time_at(
        parse_number<std::int64_t>(reader_.value("SELECT since FROM nodes WHERE node = ?", {node}))
            .value_or(0));
    std::size_t size = 0;
    reader_.run(fmt::format("SELECT body, time FROM {} WHERE node = ? AND time >= ? AND time < ? "
                            "AND instr(body, ?) > 0 ORDER BY time DESC, id DESC",
                            name_of(table)),
                {node, seconds_of(span.since), end_of(span), piece_for(span)},
                [&](const Database::Row& row) {
                  found.is_cut = found.rows.size() == max_rows_per_node || size >= room;
                  if (found.is_cut) found.since = time_at(row.number(1) + 1);
                  if (!found.is_cut) size += found.rows.emplace_back(row.text(0)).size();
                  return !found.is_cut;
                });
  });
  std::ranges::reverse(found.rows);
  return found;
}

// From node to node by the key, which takes no longer for millions of entries than for a few.
Names Store::logged_nodes(const Span& span) {
  Names nodes;
  read([&] {
    for (std::string node;
         !(node = reader_.value("SELECT min(node) FROM entries WHERE node > ?", {node})).empty();) {
      if (!reader_
               .value("SELECT 1 FROM entries WHERE node = ? AND time >= ? AND time < ?",
                      {node, seconds_of(span.since), end_of(span)})
               .empty())
        nodes.push_back(node);
    }
  });
  return nodes;
}

Problems Store::problems() {
  Problems problems;
  read([&] {
    reader_.run("SELECT key, body FROM problems", {}, [&](const Database::Row& row) {
      parse_json_object(row.text(1)).get_to(problems[row.text(0)]);
      return true;
    });
  });
  return problems;
}

}  // namespace sharedio
