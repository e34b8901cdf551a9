#include "verify/data/promised_fields.h"

#include <algorithm>

namespace pavo::prover::data {

FieldSet summed_fields(const Promise::Terms& terms) {
  FieldSet summed;
  for (const Field& field : terms.fields) {
    for (const Binder& binder : terms.binders) {
      if (contains(field.value, binder.variable)) summed.insert(field.id);
    }
  }
  return summed;
}

FieldSet named_fields(const Promise& promise) {
  FieldSet named;
  if (promise.terms) {
    for (const Field& field : promise.terms->fields) named.insert(field.id);
  }
  for (const TagCase& elements : promise.cases) {
    for (const Field& field : elements.fields) named.insert(field.id);
  }
  return named;
}

PromisedFields promised_fields(const Contract& contract) {
  PromisedFields fields;
  for (const Promise& promise : contract.promises) {
    fields.only_fixed.merge(named_fields(promise));
    if (promise.terms) fields.summed.merge(summed_fields(*promise.terms));
  }
  for (const FieldId id : fields.summed) fields.only_fixed.erase(id);
  return fields;
}

bool is_tagged(const Contract& contract, FieldId field) {
  for (const TensorTag& tag : contract.tags) {
    for (const TagCase& elements : tag.cases) {
      const auto gives = [&](const Field& given) { return given.id == field; };
      if (std::any_of(elements.fields.begin(), elements.fields.end(), gives)) return true;
    }
  }
  return false;
}

}  // namespace pavo::prover::data
