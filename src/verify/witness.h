// From a condition that can hold to the smallest launch in which it does.
#pragma once

#include "verify/premises.h"

namespace pavo::prover {

/// A model of the condition with the smallest dims, then scalars, then elements of inputs.
std::optional<smt::Model> smallest_model(Premises& premises, const Expr& condition);

struct Example {
  /// The dims, integer scalars and integer inputs. They meet every `requires`, at every element.
  Witness launch;
  smt::Model model;
};
/// Empty if there is no such launch, or none was found. The elements that the condition leaves free
/// are `fill`, if that meets the requirements.
std::optional<Example> smallest_example(Premises& premises, const Expr& condition,
                                        int64_t fill = 0);

/// That every element of an input that the condition mentions is inside its tensor.
Expr reads_exist(const Contract& contract, const Expr& condition);

/// That the dims add up to a good deal more than in `launch`.
Expr larger_than(const Premises& premises, const Witness& launch);

}  // namespace pavo::prover
