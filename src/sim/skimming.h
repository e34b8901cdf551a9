// Hurries through the middle of long loops, for witnesses that go wrong only after many trips.
//
// A skimmed trip computes its integers and synchronises, but moves no floats. What it would have
// written becomes a value with no fields. So a later fault is as real as ever if it is a matter of
// indices, of ordering, or of two fields that disagree. Nothing can be said of what is missing.
#pragma once

#include <map>
#include <vector>

#include "sim/run.h"

namespace pavo::sim {

class Skimming {
 public:
  /// Whether the run can leave out floats: no tensor has data, and no integer depends on a float.
  static bool is_possible(const Run& run);
  /// Whether to skim the trip that has this many before it and this many after.
  static bool skims(double before, double after) {
    return before >= first_trips && after >= last_trips && before + after >= fewest_trips;
  }

  explicit Skimming(const Run& run);

  /// The first step, from this one on, that a skimmed trip executes.
  int next(int step) const { return next_[step]; }

  /// What a loop's skimmed trips fail to write.
  struct Losses {
    Regs registers;
    std::vector<int> buffers;
  };
  const Losses& losses(int loop_begin);

 private:
  static constexpr int fewest_trips = 128;
  static constexpr int first_trips = 4;
  static constexpr int last_trips = 12;  ///< More than a ring is deep.

  const Run& run_;
  std::vector<int> next_;
  std::map<int, Losses> losses_;
};

}  // namespace pavo::sim
