// Other shapes at which to test a candidate, so that being right at one is not enough.
#pragma once

#include <optional>

#include "base/random.h"
#include "runtime/workload.h"

namespace pavo::validation {

struct ShapeLimits {
  int64_t elements = 0;  ///< Of all the tensors.
  /// Large dims are multiples of this where `requires` allows, and rarely of anything larger.
  int64_t multiple = 1;
  bool varies_scalars = false;  ///< Where `requires` allows. A float keeps its sign.
};

/// A workload with no dim larger than in `full`, and drawn inputs. Empty if no
/// shape that was tried meets `requires`.
std::optional<runtime::Workload> smaller_workload(const runtime::Workload& full,
                                                  const runtime::Signature& signature,
                                                  const ShapeLimits& limits, runtime::Spread spread,
                                                  Random& random);

}  // namespace pavo::validation
