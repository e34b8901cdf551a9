// Counts the work of a launch, by following a few of its items through the tile IR.
#pragma once

#include <functional>

#include "base/finding.h"
#include "ir/tile.h"

namespace pavo::search {

/// `integers` are the dims and the integer scalars.
int64_t value_of(const Expr& expr, const NamedIntegers& integers);

/// With those that pad the grid to whole clusters.
double item_count(const tile::Kernel& kernel, const NamedIntegers& integers);

/// An operation without regions, and how often an average item runs it. Each copy of a role counts.
struct Execution {
  const tile::Op& op;
  double times = 0;
  /// It does run that often. Otherwise loaded data decides, and one trip or one branch is a guess.
  bool is_certain = true;
};

void for_each_execution(const tile::Kernel& kernel, const NamedIntegers& integers,
                        const std::function<void(const Execution&)>& visit);

}  // namespace pavo::search
