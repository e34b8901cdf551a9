// The search of `pv.offsets`, which the prover, the simulator and the lowering must agree on.
//
// Offsets cut rows into sequences. They also cut a grid into runs of items, one run a sequence,
// with no running sum: for tiles of `size` rows, sequence b starts at item `cu[b] // size + b`.
// Each run has an item for every tile of its sequence, and at most one more.
//
//   cu = [0, 5, 5, 13], size 4      item       0  1 | 2 | 3  4  5
//                                   first row  0  4 | - | 5  9  -
#pragma once

#include <functional>

#include "ir/contract.h"

namespace pavo {

/// The `size` of a search among the rows themselves.
constexpr int64_t by_rows = 0;

/// The offsets that the tensor of this name holds, or null.
const Offsets* offsets_named(const Contract& contract, const std::string& tensor);
Expr sequence_count(const Contract& contract, const Offsets& offsets);

/// The row or item at which a sequence starts, given its offset.
Expr start_of(const Expr& sequence, const Expr& offset, int64_t size);

/// The last sequence that starts at or before `position`, or else 0. It is an application.
Expr sequence_at(const std::string& tensor, const Expr& position, int64_t size);
/// The offsets that an application searches, or null if it is no `sequence_at`.
const Offsets* searched_offsets(const Contract& contract, const Expr& application);
/// What is true of a `sequence_at`.
Expr search_facts(const Contract& contract, const Expr& search);
/// Its value.
int64_t run_search(int64_t sequences, const std::function<int64_t(int64_t)>& offset,
                   int64_t position, int64_t size);

}  // namespace pavo
