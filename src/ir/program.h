// A `@pv.program`: several launches under one contract.
//
// Each launch is a kernel with a contract of its own, over the same dims, scalars and tensors: the
// program's parameters, then its scratch. A launch promises what the program does of the tensors
// that it writes, and assumes what the launches before it promised. So they are proved one by one.
#pragma once

#include <string>
#include <vector>

#include "ir/tile.h"

namespace pavo::tile {

struct Program {
  struct Step {
    Kernel kernel;
    /// The builtin, such as "pv.group_by", that this is part of. It is then trusted, and not
    /// proved.
    std::string builtin;
  };

  std::string name;
  Span span;
  /// What a caller sees: the parameters and what is required of them.
  Contract contract;
  std::vector<Step> steps;
};

}  // namespace pavo::tile
