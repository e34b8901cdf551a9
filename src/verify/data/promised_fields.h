// Which fields a contract speaks of, and how.
#pragma once

#include "verify/data/content.h"

namespace pavo::prover::data {

/// The listed fields that depend on the comprehension's variables.
FieldSet summed_fields(const Promise::Terms& terms);
/// The fields that a promise of either form names.
FieldSet named_fields(const Promise& promise);

struct PromisedFields {
  FieldSet summed;      ///< By some promise.
  FieldSet only_fixed;  ///< Named by some promise, and summed by none.
};
PromisedFields promised_fields(const Contract& contract);

/// Whether any `tag` gives the field.
bool is_tagged(const Contract& contract, FieldId field);

}  // namespace pavo::prover::data
