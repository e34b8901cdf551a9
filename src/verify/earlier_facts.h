// What a launch of a program knows of the integers that the launches before it wrote.
//
// Each fact is assumed only at the elements that a condition reads.
#pragma once

#include <set>
#include <vector>

#include "ir/grouping.h"

namespace pavo::prover {

class EarlierFacts {
 public:
  explicit EarlierFacts(const Contract& contract);

  /// The contract of each `pv.group_by`.
  Expr of_groupings(const Expr& condition) const;
  /// The guarantees that are about one element at a time, `all(f(t[i, j]) for i ... for j ...)`.
  Expr of_elements(const Expr& condition) const;
  /// Whether the condition reads a tensor that one of those does, other than offsets.
  bool bears_on(const Expr& condition) const;
  /// The others.
  const std::vector<Requirement>& other_guarantees() const { return others_; }

  /// What makes a model of the condition likelier to be what `pv.group_by` really gives. It is true
  /// of every launch, but is left out of the proofs, which it would slow.
  Expr hints(const Expr& condition) const;

 private:
  /// A guarantee, and a tensor that it reads at exactly its binders.
  struct Pointwise {
    Requirement guarantee;
    std::string tensor;
  };

  const Contract& contract_;
  std::vector<GroupingFacts> groupings_;
  std::vector<Pointwise> pointwise_;
  std::set<int> tensors_;  ///< For `bears_on`.
  std::vector<Requirement> others_;
};

}  // namespace pavo::prover
