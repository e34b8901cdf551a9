// One run of the optimiser: its attempts, the workers that judge them, and the archive that keeps
// them. Whoever makes candidates submits them here.
#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <memory>

#include "optimizer/archive.h"
#include "optimizer/pool.h"

namespace pavo::optimizer {

struct Limits {
  double seconds = 0;    ///< For the whole run, though a candidate that has started is finished.
  int64_t attempts = 0;  ///< Beside the original.
};

/// Where a run's news goes.
struct Progress {
  std::function<void(const RunRecord&, bool is_resumed)> started;
  std::function<void(const std::deque<Attempt>&, const Attempt&)> judged;
  std::function<void(const std::string&)> warn;
};

class Run {
 public:
  Run(Archive& archive, Pool& pool, Limits limits, Progress progress, uint64_t seed);

  /// Judges the original, then begins `record`, or goes on with the newest run that has its key and
  /// card. Throws a UserError if the original cannot run.
  void start(RunRecord record, const std::string& original, bool resumes);

  RunRecord& record() { return record_; }
  Archive& archive() { return archive_; }
  const Progress& progress() const { return progress_; }
  const std::deque<Attempt>& attempts() const { return attempts_; }
  /// The fastest that passed.
  const Attempt& best() const;
  bool is_measured() const { return !record_.card.empty(); }

  /// Without those that the candidates in flight and the finalists will need.
  double seconds_left() const;
  bool may_go_on() const { return seconds_left() > 0 && std::ssize(attempts_) <= limits_.attempts; }
  bool has_room() const { return pool_.has_room(); }
  bool is_busy() const { return pool_.busy() > 0; }

  /// Archives the attempt under the next number, and has it judged unless it has an outcome.
  /// Without a GPU its estimate is divided by `gain`.
  const Attempt& submit(Attempt attempt, std::vector<std::string> steps = {}, double gain = 1);
  /// For one that was in flight when the run was interrupted.
  void resubmit(int64_t number, std::vector<std::string> steps, double gain);

  struct Judged {
    const Attempt& attempt;
    int failed_step = -1;
  };
  /// Empty if no attempt is judged in so many seconds.
  std::optional<Judged> collect(double seconds);
  Judged collect();

  /// Tests and times the fastest few again, and ends the run with the best of them, or with the
  /// original if none is clearly faster.
  const Attempt& finish();
  /// Writes the time and tokens that the run has used.
  void save();

 private:
  double seconds() const;
  validation::Result wait();
  void accept(Attempt& attempt, validation::Result result);
  void settle(Attempt& attempt);

  Archive& archive_;
  Pool& pool_;
  Limits limits_;
  Progress progress_;
  uint64_t seed_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  double earlier_seconds_ = 0;
  RunRecord record_;
  std::deque<Attempt> attempts_;
  struct Flight {
    double gain = 1;
    double start = 0;
  };
  std::map<int64_t, Flight> flights_;
  double last_flight_seconds_ = 0;  ///< Of the last candidate that passed.
};

}  // namespace pavo::optimizer
