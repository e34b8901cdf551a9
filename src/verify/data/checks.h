// The obligations of data flow, one function for each kind.
#pragma once

#include <functional>

#include "verify/data/contents.h"
#include "verify/data/promised_fields.h"

namespace pavo::prover::data {

/// The built-in invariant of products, `assert_tags`, and multicast boxes.
void check_tags(Contents& contents);
/// No garbage reaches an output, an index, a mask or a condition.
void check_garbage(Contents& contents);
/// Each element of an `Out` tensor is written exactly once.
void check_outputs(Contents& contents);
/// `ensures`, in both forms.
void check_promises(Contents& contents);

/// Runs a check. If it meets something that is not modelled, its obligation is undecided.
void attempt(Session& session, FindingKind kind, const Span& span,
             const std::function<void()>& check);
/// Reports a clause that says nothing, unless that may be due to `--shape` or to the `requires`.
void report_vacuous(Session& session, const Span& span, std::string message, std::string hint);

/// A condition that holds at least wherever no store writes this element of the tensor.
Expr unwritten(Contents& contents, const Scope& scope, int tensor, const Exprs& index);
/// New variables for an index of the tensor, with their bounds.
Binders any_element(const Scope& scope, const TensorParameter& tensor);
/// The stores to a tensor.
std::vector<const Access*> writes_to(const Graph& graph, int tensor);

}  // namespace pavo::prover::data
