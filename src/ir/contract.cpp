#include "ir/contract.h"

#include <algorithm>
#include <set>

namespace pavo {

Interval range_of(DType dtype) {
  switch (dtype) {
    case DType::Bool: return {0, 1};
    case DType::U8: return {0, 255};
    case DType::I32:
      return {std::numeric_limits<int32_t>::min(), std::numeric_limits<int32_t>::max()};
    default: return {};
  }
}

std::optional<int> find_tensor(const Contract& contract, const std::string& name) {
  const auto found = std::ranges::find(contract.tensors, name, &TensorParameter::name);
  if (found == contract.tensors.end()) return std::nullopt;
  return static_cast<int>(found - contract.tensors.begin());
}

const Footprint* footprint_of(const Contract& contract, int tensor) {
  const auto found = std::ranges::find(contract.footprints, tensor, &Footprint::tensor);
  return found == contract.footprints.end() ? nullptr : &*found;
}

Expr is_in_footprint(const Contract& contract, int tensor, const Exprs& index) {
  const Footprint* footprint = footprint_of(contract, tensor);
  if (footprint == nullptr) return 1;
  ExprMap<Expr> placed;
  for (size_t axis = 0; axis < index.size(); ++axis) placed[footprint->indices[axis]] = index[axis];
  return substitute(footprint->condition, placed);
}

namespace {

void add_bounds(const std::vector<Binder>& binders, Exprs& parts) {
  for (const Binder& binder : binders) parts.insert(parts.end(), {binder.start, binder.stop});
}

void add_cases(const std::vector<TagCase>& cases, Exprs& parts) {
  for (const TagCase& each : cases) {
    parts.push_back(each.condition);
    for (const Field& field : each.fields) parts.push_back(field.value);
  }
}

}  // namespace

Expr expressions_of(const Requirement& clause) {
  Exprs parts = {clause.condition};
  add_bounds(clause.binders, parts);
  return Expr::apply("", parts);
}

Expr expressions_of(const TensorTag& clause) {
  Exprs parts;
  add_cases(clause.cases, parts);
  return Expr::apply("", parts);
}

Expr expressions_of(const Promise& clause) {
  Exprs parts;
  add_cases(clause.cases, parts);
  if (const auto& terms = clause.terms) {
    add_bounds(terms->binders, parts);
    add_cases({{terms->condition, TagCase::Kind::Fields, terms->fields}}, parts);
  }
  return Expr::apply("", parts);
}

Expr expressions_of(const Footprint& clause) { return clause.condition; }

std::vector<int> tensors_in(const Contract& contract, const Expr& expr) {
  std::set<int> found;
  for (const Expr& read : collect(expr, Expr::Kind::Apply)) {
    if (const std::optional<int> tensor = find_tensor(contract, read.name())) found.insert(*tensor);
  }
  return {found.begin(), found.end()};
}

}  // namespace pavo
