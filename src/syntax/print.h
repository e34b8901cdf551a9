// A kernel's syntax tree as Python text, laid out much as ruff would.
//
// The text holds only what the tree does, so what the parser skips, such as a return annotation, is
// gone from it.
#pragma once

#include <string>

#include "syntax/tree.h"

namespace pavo::syntax {

/// On one line, with the brackets that precedence needs.
std::string print(const Expression& expression);

/// In lines of up to 100 columns, each ending in a newline, with any attached comments.
std::string print(const Statement& statement, int indent = 0);

}  // namespace pavo::syntax
