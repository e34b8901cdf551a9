// The rules for top-level code that a model wrote. Each check throws Forbidden.
#pragma once

#include "rewrite/draft.h"

namespace pavo::rewriting {

bool is_docstring(const syntax::Token& token);

/// The one assignment or function that a section is, all of which the parser has read.
Statement only_definition(const syntax::File& file, const syntax::Section& section);

/// A constant is plain, and a function is a helper whose defaults are.
void check_definition(const Statement& definition);
/// What Python evaluates of its header is plain, or is as in the original's.
void check_kernel(const Statement& kernel, const Statement& original);

/// `globals` are the definition's. They must be `visible` to the front end, and those that Python
/// evaluates on import must be bound `above`.
void check_names(const Statement& definition, const Names& globals, const Names& visible,
                 const Names& above);

/// Of a definition in the draft: the front end has read all of it that is not in the `known` ones,
/// and has found a finite value for each call and power that Python will evaluate.
void check_evaluated(const Draft& draft, Statement definition, Block known);

}  // namespace pavo::rewriting
