// A wgmma goes on using its registers after it is issued. It joins a group at the next commit, and
// is over at the first wait that leaves fewer groups pending than have been committed since.
#pragma once

#include <map>

#include "regalloc/function.h"

namespace pavo::regalloc {

struct Asynchrony {
  /// Commits are counted up to this, so a wait that leaves as many pending ends nothing.
  static constexpr int most_groups = 16;
  /// An instruction, by its block and its position there.
  using Place = std::pair<int, int>;

  std::vector<Place> issues;
  /// For a wait, how many groups it leaves pending. None for a commit.
  std::map<Place, std::optional<int>> steps;
};

/// Adds reads that keep the operands of a wgmma live for as long as it may be running: at each
/// wait, where one of them is written again, and where the kernel ends with no wait.
void hold_until_waited_for(Function& function, const Asynchrony& asynchrony);

}  // namespace pavo::regalloc
