// A kernel's contract, derived from its group and not from the code that is written for it.
//
// Each parameter is tagged with its own coordinates: `a0`, `a1`, `b0`. The promises then say which
// element of each parameter reaches an element of the output, and list the terms of its reduction.
#pragma once

#include "graph/group.h"

namespace pavo::graph {

/// Whether a list can say which terms the reduction has. It cannot if some term is a constant other
/// than the identity, has the fields of another term, or comes from where the data decides.
bool can_list_terms(const Graph& graph, const Group& group);
/// Whether the reduction's result reaches every element, whatever the data.
bool keeps_reduction(const Group& group);
/// Whether the epilogue combines two values that both come from the reduction. Its terms must then
/// be taken in by a loop: written out, they would count twice.
bool joins_result_to_itself(const Group& group);

/// The `requires`, `tag` and `ensures` clauses, for an output called `out`.
std::vector<std::string> clauses_of(const Graph& graph, const Group& group);

/// As a literal of the kernel language.
std::string literal(double value, DType dtype);

}  // namespace pavo::graph
