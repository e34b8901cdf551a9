// Reasoning under an assumption, such as "this operation runs", without quantifiers.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "verify/session.h"

namespace pavo::prover::data {

using Binders = std::vector<Binder>;
using Assignment = ExprMap<Expr>;

/// Thrown where the analysis meets something that it cannot model.
struct Unsupported {
  Span span;
  std::string reason;
};

/// An unknown function that gives a value of the binder that meets the condition, if any does.
struct Witnessed {
  Expr function;
  Binder binder;
  Expr condition;
};

class Scope {
 public:
  /// Assumes only the contract. The scopes that come from this one share what it learns.
  explicit Scope(Session& session) : session_(&session), shared_(std::make_shared<Shared>()) {}

  Session& session() const { return *session_; }
  Symbols& symbols() const { return session_->symbols(); }
  const Expr& assumed() const { return assumed_; }
  Scope given(const Expr& condition) const;

  /// Whether the condition is proved to be false here. Throws Unsupported once the solver has given
  /// up on many questions, since each of those takes long.
  bool never(const Expr& condition) const;
  bool always(const Expr& condition) const { return never(!condition); }
  /// The condition, or false if it is proved to be false here.
  Expr settle(const Expr& condition) const;
  /// `select(test, then, otherwise)`, or just one arm if it serves for both.
  Expr unify(const Expr& test, const Expr& then, const Expr& otherwise) const;

  /// The expression without its outermost selections whose outcome is proved.
  Expr prune(const Expr& expr) const;

  /// Whether some value of the binder meets the condition. The quantifier is eliminated exactly if
  /// it can be. Otherwise the result tries the first value, the last, and an unknown function that
  /// stands for a witness if there is one, so the solver can only err towards "possible".
  Expr exists(const Binder& binder, const Expr& condition) const;
  Expr for_all(const Binder& binder, const Expr& condition) const {
    return !exists(binder, !condition);
  }

  /// The condition, with the knowledge that a witness in it does as well as any of these values.
  Expr trying(const Exprs& values, const Expr& condition) const;

  /// A new unknown function of everything that the expressions depend on, other than `bound`.
  Expr unknown(const Exprs& expressions, Interval range, const Exprs& bound = {}) const;
  /// A binder from 0 to `stop`, over a variable that no one else has.
  Binder fresh_binder(const Expr& stop) const;

 private:
  struct Shared {
    std::map<std::string, Witnessed> witnesses;
    int unanswered = 0;
  };

  Session* session_;
  std::shared_ptr<Shared> shared_;
  Expr assumed_ = 1;
};

/// What a loop's recurrence is solved for: some property of a carried value, before it is known.
Expr make_placeholder(const std::string& name, const Exprs& arguments, Interval range);
Exprs placeholders_in(const Expr& expr);

/// Whether the expression applies a function made by `Scope::unknown`.
bool has_unknown(const Expr& expr);

/// Whether the variables, or what `values` gives for them, lie between the binders' bounds.
Expr in_bounds(const Binders& binders, const Assignment& values = {});
Exprs variables_of(const Binders& binders);
/// Pairs variables with values. Entries of `variables` that are constants are left out.
Assignment assign(const Exprs& variables, const Exprs& values);
/// Gives each variable a new one with the same range.
Assignment rename(Symbols& symbols, const Exprs& variables);

Exprs substitute(const Exprs& expressions, const Assignment& values);
Binders substitute(const Binders& binders, const Assignment& values);
using pavo::substitute;

}  // namespace pavo::prover::data
