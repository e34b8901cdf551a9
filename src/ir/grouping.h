// The contract of `pv.group_by`, which the prover assumes and the simulator checks.
//
// The entries of a matrix of keys are sorted by key into *positions*, which are cut into tiles of
// `pad`. No tile has two groups. With `count` 3 and `pad` 2:
//
//   keys   2  0     tile      0     1     2     3         first  0 2 2 3
//         -1  0     group     0     0     2    -1
//          0  7     size      2     1     1     0         place  4  0
//                   row      0 1   2 ?   0 ?   ? ?              -1  1
//                   column   1 1   0 ?   0 ?   ? ?               2 -1
//
// If the keys have a leading axis, so has every result, and each matrix is sorted by itself.
#pragma once

#include <vector>

#include "ir/contract.h"

namespace pavo {

/// What is true of the results. The first binder of each is the leading axis, or has one value.
struct GroupingFacts {
  Requirement of_tile;      ///< For each tile.
  Requirement of_position;  ///< For each position.
  Requirement of_entry;     ///< For each row and column.
  Requirement of_group;     ///< For each group.
  Requirement of_run;       ///< For each tile, and each group from 0 to `count`.

  std::vector<Requirement> all() const {
    return {of_tile, of_position, of_entry, of_group, of_run};
  }
};

GroupingFacts facts_of(const Contract& contract, const Grouping& grouping);

bool is_batched(const Contract& contract, const Grouping& grouping);
/// The entries of one matrix of keys.
Expr entry_count(const Contract& contract, const Grouping& grouping);
/// An element of one of the tensors. `batch` is left out if they have no such axis.
Expr element_of(const Contract& contract, const Grouping& grouping, int tensor, const Expr& batch,
                Exprs index);
/// The leading index of such an element, or 0.
Expr batch_of(const Contract& contract, const Grouping& grouping, const Expr& element);

}  // namespace pavo
