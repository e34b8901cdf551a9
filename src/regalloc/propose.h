// The loop around the verifier: ask for an allocation, check it, say what is wrong, and ask again.
#pragma once

#include <functional>

#include "regalloc/allocation.h"

namespace pavo::regalloc {

struct Proposal {
  /// An allocation as text, in either naming. None if there is nothing more to try.
  std::optional<std::string> text;
  std::string excuse;  ///< Why there is none.
};

/// Called with what was wrong with its last proposal, in the normal form's names, or first with "".
using Proposer = std::function<Proposal(const std::string& complaint)>;

struct Outcome {
  std::optional<Allocation> allocation;  ///< Verified.
  int attempts = 0;
  std::string failure;  ///< Why there is none.
};

Outcome allocate(const Function& function, const Proposer& proposer, int most_attempts);

/// The search, with a new seed each time. The function must outlive it.
Proposer searcher(const Function& function);

}  // namespace pavo::regalloc
