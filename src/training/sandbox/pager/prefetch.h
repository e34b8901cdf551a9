// Guesses which absent pages a sandbox is about to use. A fault costs several times what it costs
// to restore a page unasked.
//
// A page counts as used in a step if it faulted, or was made or changed. Reading a prefetched page
// leaves no trace, so such a page cools, and faults again some steps later.
#pragma once

#include <mutex>
#include <vector>

#include "training/sandbox/pager/page_table.h"

namespace pavo::sandbox {

/// What siblings used at each step of their episodes. Any thread may use it.
class SiblingSteps {
 public:
  /// `used` is sorted.
  void record(size_t step, std::span<const Address> used);

  /// The pages that most of the recent siblings used at this step, sorted.
  std::vector<Address> likely(size_t step);

 private:
  struct Score {
    Address address : 56;
    uint64_t share : 8;  ///< Of recent siblings, out of 255.
  };

  std::mutex mutex_;
  /// Later steps than these count as the last.
  std::array<std::vector<Score>, 16> steps_;
};

/// Pages to restore. The most urgent is last.
using Guesses = std::vector<Address>;

class Prefetcher {
 public:
  Prefetcher(PageTable& table, SiblingSteps& siblings) : table_(table), siblings_(siblings) {}

  /// What this sandbox used lately, and what its siblings used at this step.
  Guesses begin_step();

  /// Tells the siblings what was used, once that is known.
  void end_step();

  /// Adds the page's successors, and more along the stride if there is one. The furthest are the
  /// most urgent, since the worker will fault on the nearest before they could be restored.
  void note_fault(Entry& entry, Guesses& guesses);

 private:
  bool follow_stride(Address address, int64_t stride, int shortest_trail, Guesses& guesses);
  void follow_successors(const Entry& entry, Guesses& guesses);

  PageTable& table_;
  SiblingSteps& siblings_;
  size_t step_ = 0;
  bool recorded_ = true;
  Address last_fault_ = 0;
};

}  // namespace pavo::sandbox
