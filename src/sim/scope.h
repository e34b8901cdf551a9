// Evaluates the contract's expressions for one launch.
#pragma once

#include <functional>
#include <span>
#include <utility>
#include <vector>

#include "sim/simulate.h"
#include "sim/tensor_memory.h"

namespace pavo::sim {

/// Knows the dims, scalars, strides, addresses and tensor contents, and whatever is bound later.
class Scope {
 public:
  Scope(const Contract& contract, const Arguments& arguments);

  void bind(const Expr& variable, int64_t value);
  void bind(const Exprs& variables, std::span<const int64_t> values);
  /// From now on an `Out` tensor holds what has been stored to it in `tensors`.
  void read_outputs_from(const std::vector<TensorMemory>& tensors);

  int64_t operator()(const Expr& expr) const;

  /// Binds each combination of values in turn, until `visit` returns false. Says if it got through.
  bool enumerate(std::span<const Binder> binders, const std::function<bool()>& visit);

 private:
  int64_t variable(const Expr& leaf) const;
  int64_t element(const Expr& leaf, const std::vector<int64_t>& index) const;

  const Contract* contract_;
  std::vector<TensorMemory> tensors_;
  std::vector<std::pair<Expr, int64_t>> bindings_;
};

}  // namespace pavo::sim
