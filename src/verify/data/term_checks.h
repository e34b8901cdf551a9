// Checks the sums in an element against the list that an `ensures` gives.
#pragma once

#include "verify/data/sum_tracer.h"

namespace pavo::prover::data {

/// An element of an output, where the scope's assumption holds.
struct Delivery {
  Scope scope;
  Span span;
  Exprs index;
  Content content;
};

/// `sums` are the element's, and `own_terms` is the element as one sum.
void check_terms(const Promise& promise, const Delivery& element, const Sums& sums,
                 const Sum& own_terms);

}  // namespace pavo::prover::data
