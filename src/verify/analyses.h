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
/// All threads of a role copy reach each `pv.sync()` together.
void check_barriers(Session& session);
/// Slots are held while they are used, and each item leaves each pipe balanced.
void check_pipes(Session& session);
/// The roles of a cluster cannot all be waiting for one another.
void check_progress(Session& session);
/// Registers that an unfinished wgmma reads or writes are left alone.
void check_wgmma_registers(Session& session);
/// Any two accesses to one element, unless both read or both are atomic, are ordered.
void check_races(Session& session);

}  // namespace pavo::prover
