// Finds where untrusted data reaches a dangerous operation in a Python file.
#pragma once

#include <string>
#include <vector>

#include "syntax/tree.h"

namespace pavo::reward {

struct Step {
  int line = 0;
  std::string text;
};

struct Weakness {
  int cwe = 0;
  int line = 0;
  std::string message;
  std::vector<Step> path;  ///< From the source, if there is one, to `line`.
};

/// In the order of their lines. The functions named in `entries` count as entry points even if the
/// file calls them too. Throws ssa::TooComplex.
std::vector<Weakness> find_weaknesses(const syntax::Block& body,
                                      const std::vector<std::string>& entries = {});

}  // namespace pavo::reward
