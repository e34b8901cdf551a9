// The analyses that every kernel gets, with no annotation. Each may assume what the others prove:
// in a run that goes wrong, the analysis of the first fault assumed nothing false.
#pragma once

#include "verify/session.h"

namespace pavo::prover {

/// Whether some launch may meet the `requires`. If none does, everything else holds vacuously.
bool check_requirements(Session& session);
/// Every unmasked index is within its tensor, buffer or view.
void check_bounds(Session& session);
/// No division by zero, no integer out of its operation's range, and none beyond 64 bits.
void check_arithmetic(Session& session);

}  // namespace pavo::prover
