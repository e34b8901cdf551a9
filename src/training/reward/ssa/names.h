// The names that a piece of Python binds and mentions, which decide its scopes.
#pragma once

#include <set>
#include <string_view>

#include "syntax/tree.h"

namespace pavo::reward::ssa {

/// They point into the tree.
struct Names {
  using Set = std::set<std::string_view>;

  Set bound;           ///< Outside nested functions and classes.
  Set global;          ///< By a `global` of this scope.
  Set nonlocal;        ///< By a `nonlocal` of this scope.
  Set mentioned;       ///< With attributes, at any depth.
  Set read_inside;     ///< Mentioned by a nested function.
  Set written_inside;  ///< Declared `global` or `nonlocal` by one.

  void add(const syntax::Block& block);
  void add(const syntax::Statement& statement);
  void add(const syntax::Expression& expression);
  void bind(const syntax::Expression& target);

 private:
  void add_function(const std::vector<syntax::Parameter>& parameters, const Names& inner);
};

/// What `import a.b` or `from a import b as c` binds.
std::string_view imported_name(const syntax::Expression& import);

}  // namespace pavo::reward::ssa
