#include "lower/wait_counts.h"

#include <algorithm>
#include <array>

#include "base/overloaded.h"

namespace pavo::lowering {
namespace {

/// The counter has 6 bits.
constexpr int most_loads = 63;

/// The loads issued since the newest commit, since the one before, and so on. A wait for older
/// groups than these takes the last count, which is too low and so safe.
using Counts = std::array<int, 16>;

Counts fewest(Counts counts, const Counts& others) {
  for (size_t i = 0; i < counts.size(); ++i) counts[i] = std::min(counts[i], others[i]);
  return counts;
}

Counts after(thread::Block& block, Counts counts);

/// The last pass over the body has the counts that hold on every trip.
Counts after_loop(thread::Block& body, Counts counts) {
  while (true) {
    const Counts next = fewest(counts, after(body, counts));
    if (next == counts) return counts;
    counts = next;
  }
}

Counts after(thread::Block& block, Counts counts) {
  using namespace thread;
  const auto step = Overloaded{
      [&](If& x) { counts = fewest(after(x.then, counts), after(x.otherwise, counts)); },
      [&](Loop& x) { counts = after_loop(x.body, counts); },
      [&](WorkLoop& x) { counts = after_loop(x.body, counts); },
      [&](CopyAsync& x) {
        for (int& count : counts) count = std::min(count + (x.direct ? 1 : 0), most_loads);
      },
      [&](CommitGroup&) {
        std::shift_right(counts.begin(), counts.end(), 1);
        counts[0] = 0;
      },
      [&](WaitGroups& x) {
        x.newer_loads = counts[std::min<size_t>(x.pending, counts.size() - 1)];
      },
      [](auto&) {},
  };
  for (Instruction& instruction : block) std::visit(step, instruction.action);
  return counts;
}

}  // namespace

void count_newer_loads(thread::Block& body) {
  Counts before_any_commit;
  before_any_commit.fill(most_loads);
  after(body, before_any_commit);
}

}  // namespace pavo::lowering
