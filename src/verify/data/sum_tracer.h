// Follows sums through a kernel, on demand, keeping only what one tensor's `ensures` speak of.
#pragma once

#include "verify/data/contents.h"
#include "verify/data/promised_fields.h"
#include "verify/data/sums.h"

namespace pavo::prover::data {

Function function_of(Promise::Over over);
/// Whether the promise speaks of a sum like this one.
bool speaks_of(const Promise::Terms& terms, const Sum& sum);

/// Every method may throw Unsupported.
class SumTracer {
 public:
  SumTracer(Contents& contents, int tensor);

  /// The sums in the element at `coordinates(shape)`.
  Sums of(Node node);
  /// The same, with one open sum that always holds: a single term if the element is no such sum.
  /// Where `kept` does not hold, a sum is finished first.
  Sums as_sum(Node node, Function function, const Expr& kept = 1);

 private:
  Sums describe(Node node);
  Sums describe_value(tile::ValueId value);
  Sums describe_map(tile::OpId id, const tile::Map& map);
  Sums describe_merge(tile::OpId id, Function function, const tile::Values& operands);
  Sums describe_scaling(const tile::Map& map);
  Sums describe_reduction(tile::OpId id);
  Sums describe_product(tile::OpId id);
  Sums describe_read(Node node, const Access& read);
  /// `first` is the first of the read's writers that counts.
  Sums describe_writers(Node node, const Access& read, size_t first = 0);

  /// What goes round a loop, in a variable or in memory.
  struct Circuit {
    Node start = tile::absent;  ///< What a trip starts with.
    Node end = tile::absent;    ///< What it hands on.
    Exprs parameters;
    std::optional<Function> function;  ///< By which it accumulates.
    /// What the first trip starts with: as one sum of the function, if one is given.
    std::function<Sums(std::optional<Function>)> initial;
  };
  std::optional<Sums> solve(const Loop& loop, const Circuit& circuit);
  Sums describe_carried(const Carried& carried);
  /// For a read that depends on its own earlier trips.
  Sums describe_cyclic(Node node, const Access& read);
  std::optional<Sums> describe_running(Node node, const Access& read, const Loop& loop);
  std::optional<Sums> describe_trip_by_trip(Node node, const Access& read, const Loop& loop);
  void require_few(Node node, const Sums& sums) const;

  /// The node's sums, with none left open but where `kept` holds of the one of `function`.
  Sums close(Node node, Function function = Function::Add, const Expr& kept = 0);
  /// What a merge that consumes a field does to the sums beside its operands.
  void nest(Sums& sums) const;
  /// The same for maxima and minima alone, which are not outermost under any sum that reduces.
  void nest_extremes(Sums& sums) const;
  /// Whether `other - total` takes a sum from an element that has a field it is over: `x - mean`.
  bool is_centring(Node total, Node other);
  bool is_followed(Function function) const;
  bool matters(const Sum& sum, bool inner) const;
  Fields listed(const Fields& fields) const;

  Contents& contents_;
  const Graph& graph_;
  Memo<Sums> memo_;
  std::vector<bool> nonlinear_;
  std::vector<const Promise::Terms*> promises_;
  FieldSet listed_;
};

}  // namespace pavo::prover::data
