// Whether a Python program does anything.
#pragma once

#include "syntax/tree.h"

namespace pavo::reward {

/// It has only imports, constants, docstrings, and functions that are stubs: `pass`, `...`, a
/// `raise`, or a constant result whatever the arguments.
bool is_empty(const syntax::Block& program);

}  // namespace pavo::reward
