// Proves that the right data reaches the right place: tags, `ensures`, initialisation and garbage.
#pragma once

#include "verify/session.h"

namespace pavo::prover {

/// Assumes what the other analyses prove: accesses are in bounds and free of races, and within an
/// item a pipe's n-th wait sees its n-th commit. Fills in `session.consumed()`.
void check_data_flow(Session& session);

}  // namespace pavo::prover
