// Follows sums through a kernel, on demand, keeping only what one tensor's `ensures` speak of.
#pragma once

#include "verify/data/contents.h"
#include "verify/data/sums.h"

namespace pavo::prover::data {

Function function_of(Promise::Over over);
/// The listed fields that depend on the comprehension's variables.
FieldSet summed_fields(const Promise::Terms& terms);
/// Whether the promise speaks of a sum like this one.
bool speaks_of(const Promise::Terms& terms, const Sum& sum);

/// Every method may throw Unsupported.
class SumTracer {
 public:
  SumTracer(Contents& contents, int tensor);

  /// The sums in the element at `coordinates(shape)`.
  Sums of(Node node);
  /// The same, with one open sum that always holds: a single term if the element is no such sum.
  Sums as_sum(Node node, Function function);

 private:
  Sums describe(Node node);
  Sums describe_value(tile::ValueId value);
  Sums describe_map(tile::OpId id, const tile::Map& map);
  Sums describe_merge(tile::OpId id, Function function, const tile::Values& operands);
  Sums describe_scaling(const tile::Map& map);
  Sums describe_reduction(tile::OpId id);
  Sums describe_product(tile::OpId id);
  Sums describe_carried(const Carried& carried);
  Sums describe_read(Node node, const Access& read);

  /// The node's sums, with none left open but where `kept` holds of the one of `function`.
  Sums close(Node node, Function function = Function::Add, const Expr& kept = 0);
  /// What a merge that consumes a field does to the sums beside its operands.
  void nest(Sums& sums) const;
  bool is_followed(Function function) const;
  bool matters(const Sum& sum, bool inner) const;
  Fields listed(const Fields& fields) const;

  Contents& contents_;
  const Graph& graph_;
  Memo<Sums> memo_;
  std::vector<const Promise::Terms*> promises_;
  FieldSet listed_;
};

}  // namespace pavo::prover::data
