// The pieces that contract clauses are made from: conditions, tags and comprehensions.
#pragma once

#include "front/builder.h"

namespace pavo::front {

/// Fails where no contract clause can stand.
void require_top_level(const Builder& builder);

/// An integer or a bool as a contract states it. Fails for a run-time value.
Expr contract_expr(const Builder& builder, const Object& object);
/// `t[i, j]` in a contract: the contents of an integer input.
Object input_contents(Builder& builder, const Gather& element);

/// Fails at a clause of a kernel that reads an `Out` tensor, which holds nothing yet.
void refuse_reads_of_outputs(const Contract& contract, const Expr& expressions, const Span& span);

/// Adds `for name in range` to the terms, and returns what `name` stands for.
Expr add_binder(Builder& builder, Terms& terms, const std::string& name, const Range& range);

Claims claims_of(Builder& builder, const Object& object);
Claims both_claims(Claims first, const Claims& second);
/// `all(terms)`.
Claims all_terms(Builder& builder, const Terms& terms);

/// The cases of a tag, of `pv.garbage` or of a constant.
std::vector<TagCase> cases_of(const Builder& builder, const Object& object);

/// `then if condition else otherwise` for tags and claims. Empty for other objects.
std::optional<Object> choose_in_contract(Builder& builder, const Object& condition,
                                         const Object& then, const Object& otherwise);

}  // namespace pavo::front
