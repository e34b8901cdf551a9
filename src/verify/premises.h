// The solver, under everything that a launch guarantees: `requires`, the tensors' shapes, and any
// dims that the user has fixed.
#pragma once

#include "base/finding.h"
#include "smt/solver.h"
#include "verify/earlier_facts.h"
#include "verify/invariants.h"
#include "verify/stored_values.h"

namespace pavo::prover {

class Premises {
 public:
  /// Throws a UserError if a fixed value is outside its dim's or scalar's range.
  Premises(Symbols& symbols, const NamedIntegers& fixed);

  const tile::Kernel& kernel() const { return symbols_.kernel(); }
  const Contract& contract() const { return contract_; }
  /// The dims, then the integer and bool scalars.
  const Exprs& parameters() const { return parameters_; }
  bool fixes_any() const { return !fixed_.empty(); }
  bool fixes_all() const { return fixed_.size() == parameters_.size(); }
  Expr with_fixed_values(const Expr& expr) const { return substitute(expr, fixed_); }

  /// A quantified requirement is assumed only at the elements that the condition reads.
  const smt::Outcome& check(const Expr& condition);
  /// Leaves out the guarantees of earlier launches that the condition has no word of. They slow the
  /// many questions that only steer a proof.
  const smt::Outcome& check_briefly(const Expr& condition);
  const EarlierFacts& earlier() const { return earlier_; }
  /// Assumes nothing.
  const smt::Outcome& check_alone(const Expr& condition) { return solver_.check(condition); }

 private:
  Expr instances(const Expr& condition) const;
  const smt::Outcome& ask(const Expr& condition, bool with_guarantees);

  Symbols& symbols_;
  const Contract& contract_;
  Exprs parameters_;
  EarlierFacts earlier_;
  StoredValues stored_values_;
  LoopInvariants invariants_;
  ExprMap<Expr> fixed_;
  Expr always_;
  std::vector<Requirement> quantified_;
  smt::Solver solver_;
  ExprMap<const smt::Outcome*> outcomes_;
};

/// A requirement with these values for its binders; true if they are outside the binders' ranges.
Expr instance_of(const Requirement& requirement, const Exprs& values);
/// That no tensor has a negative extent.
Expr shapes_are_valid(const Contract& contract);
/// That no tensor has 2^48 bytes, nor an extent of 2^31 if TMA moves it. It is nonlinear, so
/// `Premises` leaves it out.
Expr sizes_are_valid(const tile::Kernel& kernel);

}  // namespace pavo::prover
