#include "optimizer/archive.h"

#include <filesystem>

#include "base/text.h"
#include "runtime/errors.h"
#include "runtime/files.h"

namespace pavo::optimizer {
namespace {

using Row = Database::Row;

constexpr int64_t application_id = 0x5041564F;  // "PAVO".
constexpr int64_t schema_version = 1;
constexpr int64_t remembered_runs = 50;

constexpr const char* tables[] = {
    R"(CREATE TABLE runs (
      id INTEGER PRIMARY KEY, key TEXT NOT NULL, started TEXT NOT NULL, kernel TEXT NOT NULL,
      title TEXT NOT NULL, family TEXT NOT NULL, card TEXT NOT NULL, target TEXT NOT NULL,
      seconds REAL NOT NULL, tokens INTEGER NOT NULL, winner INTEGER NOT NULL,
      winner_microseconds REAL NOT NULL, original_microseconds REAL NOT NULL))",
    R"(CREATE TABLE attempts (
      run INTEGER NOT NULL REFERENCES runs, number INTEGER NOT NULL, parent INTEGER NOT NULL,
      author TEXT NOT NULL, plan TEXT NOT NULL, draft TEXT NOT NULL, source TEXT NOT NULL,
      outcome TEXT NOT NULL, message TEXT NOT NULL, microseconds REAL NOT NULL,
      estimate REAL NOT NULL, roofline REAL NOT NULL, symptoms TEXT NOT NULL, advice TEXT NOT NULL,
      reward REAL NOT NULL, seconds REAL NOT NULL, PRIMARY KEY (run, number)))",
    R"(CREATE TABLE guidance (
      id INTEGER PRIMARY KEY, run INTEGER NOT NULL REFERENCES runs, text TEXT NOT NULL))",
};

/// SQLite gives some names, such as ":memory:", a meaning of their own.
std::string prepared(const std::string& path, bool may_create) {
  std::error_code error;
  if (!may_create && !std::filesystem::exists(path, error)) {
    runtime::refuse(text("there is no archive at `{}`", path), "`pavo optimize` makes one");
  }
  const std::filesystem::path absolute = std::filesystem::absolute(path, error);
  std::filesystem::create_directories(absolute.parent_path(), error);
  return absolute;
}

}  // namespace

std::string Archive::default_path() {
  if (const auto chosen = runtime::environment("PAVO_ARCHIVE"); !chosen.empty())
    return std::string(chosen);
  if (const auto base = runtime::environment("XDG_DATA_HOME"); !base.empty())
    return text("{}/pavo/archive.db", base);
  const std::string_view home = runtime::environment("HOME");
  return home.empty() ? "pavo-archive.db" : text("{}/.local/share/pavo/archive.db", home);
}

Archive::Archive(const std::string& path, bool may_create)
    : database_(prepared(path, may_create), may_create) {
  database_.run(may_create ? "BEGIN IMMEDIATE" : "BEGIN");
  create_or_check(may_create);
  database_.run("COMMIT");
}

void Archive::create_or_check(bool may_create) {
  if (may_create && database_.integer("SELECT count(*) FROM sqlite_schema") == 0) {
    for (const char* table : tables) database_.run(table);
    database_.run(text("PRAGMA application_id = {}", application_id));
    database_.run(text("PRAGMA user_version = {}", schema_version));
  }
  if (database_.integer("PRAGMA application_id") != application_id) {
    runtime::refuse(text("`{}` is not an archive of Pavo's", path()),
                    "name another with --archive");
  }
  if (const int64_t version = database_.integer("PRAGMA user_version"); version != schema_version) {
    runtime::refuse(text("the archive `{}` has version {}, and this Pavo reads version {}", path(),
                         version, schema_version),
                    "upgrade Pavo, or name another with --archive");
  }
}

void Archive::begin(RunRecord& run) {
  database_.run("INSERT INTO runs VALUES (NULL, ?, datetime(), ?, ?, ?, ?, ?, 0, 0, -1, 0, 0)",
                {run.key, run.kernel, run.title, run.family, run.card, run.target});
  run.id = database_.integer("SELECT last_insert_rowid()");
}

void Archive::update(const RunRecord& run) {
  database_.run(
      "UPDATE runs SET seconds = ?, tokens = ?, winner = ?, winner_microseconds = ?, "
      "original_microseconds = ? WHERE id = ?",
      {run.seconds, run.tokens, run.winner, run.winner_microseconds, run.original_microseconds,
       run.id});
}

void Archive::record(int64_t run, const Attempt& attempt) {
  database_.run("INSERT OR REPLACE INTO attempts VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)",
                {run, attempt.number, attempt.parent, attempt.author, attempt.plan, attempt.draft,
                 attempt.source, std::string(name(attempt.outcome)), attempt.message,
                 attempt.microseconds, attempt.estimate, attempt.roofline, attempt.symptoms,
                 attempt.advice, attempt.reward, attempt.seconds});
}

std::vector<RunRecord> Archive::runs() {
  std::vector<RunRecord> found;
  database_.run("SELECT * FROM runs ORDER BY id DESC", {}, [&](Row row) {
    found.push_back({row.integer(), row.string(), row.string(), row.string(), row.string(),
                     row.string(), row.string(), row.string(), row.real(), row.integer(),
                     row.integer(), row.real(), row.real()});
  });
  return found;
}

std::vector<Attempt> Archive::attempts(int64_t run) {
  std::vector<Attempt> found;
  database_.run("SELECT * FROM attempts WHERE run = ? ORDER BY number", {run}, [&](Row row) {
    row.integer();
    found.push_back(
        {row.integer(), row.integer(), row.string(), row.string(), row.string(), row.string(),
         validation::outcome_named(row.string()).value_or(Outcome::Crashed), row.string(),
         row.real(), row.real(), row.real(), row.string(), row.string(), row.real(), row.real()});
    const Attempt& last = found.back();
    if (last.number + 1 == std::ssize(found) && last.parent >= 0 && last.parent <= last.number)
      return;
    runtime::refuse(text("the archive `{}` lacks some attempts of run {}", path(), run));
  });
  return found;
}

std::vector<Trajectory> Archive::trajectories() {
  std::vector<Trajectory> found;
  database_.run(
      R"(SELECT a.author, title, p.symptoms, a.plan, a.outcome, a.message,
           p.microseconds / a.microseconds, a.reward
         FROM attempts a JOIN runs ON id = a.run
           JOIN attempts p ON p.run = a.run AND p.number = a.parent
         WHERE a.author IN ('model', 'repair') AND a.outcome != 'pending'
           AND id IN (SELECT DISTINCT run FROM attempts WHERE author = 'model'
                      ORDER BY run DESC LIMIT ?)
         ORDER BY a.run, a.number)",
      {remembered_runs}, [&](Row row) {
        const bool is_first = row.string() == "model" || found.empty();
        Trajectory start{row.string(), row.string(), row.string()};
        Trajectory& trajectory = is_first ? found.emplace_back(std::move(start)) : found.back();
        trajectory.outcomes.push_back(row.string());
        trajectory.last_message = row.string();
        trajectory.speed_up = row.real();
        trajectory.reward = row.real();
      });
  return found;
}

std::string Archive::guidance() {
  std::string latest;
  database_.run("SELECT text FROM guidance ORDER BY id DESC LIMIT 1", {},
                [&](Row row) { latest = row.string(); });
  return latest;
}

void Archive::set_guidance(int64_t run, const std::string& guidance) {
  database_.run("INSERT INTO guidance VALUES (NULL, ?, ?)", {run, guidance});
}

}  // namespace pavo::optimizer
