// Decides whether an allocation is right. With the readers, liveness.h and hazards.h, this is all
// that has to be trusted.
#pragma once

#include "regalloc/allocation.h"

namespace pavo::regalloc {

struct Violation {
  enum class Kind : uint8_t {
    Missing,
    Tuple,
    Class,
    Alignment,
    Limit,
    Reserved,
    Tied,
    Overlap,
    EarlyClobber,
    IdleLanes,
  };
  Kind kind = Kind::Missing;
  int value = 0;
  std::optional<int> other;
  Register place;  ///< Means nothing if it is missing.
  /// Where it goes wrong, or else where the value first appears. It belongs to the function.
  const Instruction* instruction = nullptr;
};

/// The first `most` violations, and none if the allocation is right. No pair of values comes twice.
std::vector<Violation> verify(const Function& function, const Allocation& allocation,
                              size_t most = 10);

/// The stable name in reports, such as "early-clobber".
std::string_view name(Violation::Kind kind);
/// One sentence, which does not say where.
std::string describe(const Function& function, const Violation& violation, Naming naming);

}  // namespace pavo::regalloc
