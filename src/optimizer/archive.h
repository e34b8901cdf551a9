// Every run of the optimiser, in one SQLite file. Each change is its own transaction, so whatever
// was written survives the process. docs/optimizer.md describes the tables.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "optimizer/attempt.h"
#include "optimizer/database.h"

namespace pavo::optimizer {

struct RunRecord {
  int64_t id = 0;
  std::string key;      ///< A digest of the task, by which `--resume` finds the run.
  std::string started;  ///< In UTC.
  std::string kernel;
  std::string title;   ///< The kernel with its shape.
  std::string family;  ///< The original's features.
  std::string card;    ///< Empty if the times are estimates.
  std::string target;
  double seconds = 0;
  int64_t tokens = 0;
  int64_t winner = -1;  ///< An attempt's number, once the run has ended.
  /// The winner's time and the original's, when they were measured again in turns.
  double winner_microseconds = 0;
  double original_microseconds = 0;
};

/// A model's first try at some recipes and its repairs, as far as they got.
struct Trajectory {
  std::string title;
  std::string symptoms;  ///< Of the kernel that it started from.
  std::string plan;
  std::vector<std::string> outcomes;
  std::string last_message;
  double speed_up = 0;
  double reward = 0;
};

class Archive {
 public:
  /// `$PAVO_ARCHIVE`, or a file among the user's data.
  static std::string default_path();
  /// Throws a UserError, and changes nothing, if the file is something else or of a later version.
  Archive(const std::string& path, bool may_create);

  const std::string& path() const { return database_.path(); }

  /// Fills in its id and start.
  void begin(RunRecord& run);
  void update(const RunRecord& run);
  /// Adds the attempt, or replaces the one with its number.
  void record(int64_t run, const Attempt& attempt);

  /// The newest first.
  std::vector<RunRecord> runs();
  std::vector<Attempt> attempts(int64_t run);

  /// Those of the newest runs, in the order in which they were made.
  std::vector<Trajectory> trajectories();
  /// What the last critique wrote.
  std::string guidance();
  void set_guidance(int64_t run, const std::string& guidance);

 private:
  void create_or_check(bool may_create);

  Database database_;
};

}  // namespace pavo::optimizer
