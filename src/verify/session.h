// What every analysis shares: the solver under the contract's assumptions, and the way from a
// failed obligation to a small, replayed witness.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "smt/solver.h"
#include "verify/symbols.h"
#include "verify/verify.h"

namespace pavo::prover {

class Premises;

struct Obligation {
  FindingKind kind = FindingKind::Bounds;
  Span span;
  /// What should be true, to follow "could not prove that": "the indices of `x` are in bounds".
  std::string claim;
  /// Satisfiable exactly if the obligation fails. A condition that over-approximates is still
  /// sound, but its models may not replay, which leaves the obligation undecided.
  Expr violation;

  /// The items that show the fault, for a launch too large to replay whole. Each list is run by one
  /// cluster, in order. Empty means `Symbols::item()` alone.
  std::vector<std::vector<Exprs>> items;
  /// The fault is that no item writes this element of an output. A large launch is not run whole,
  /// so the violation must then imply that no item outside `items` writes it.
  struct Unwritten {
    int tensor = 0;
    Exprs index;
  };
  std::optional<Unwritten> unwritten;
  /// Replaces the simulator's hint, if the replay finds a fault of this kind.
  std::string hint;
  /// Why the obligation stays undecided if no witness replays, where the analysis knows.
  std::string reason;
};

class Session {
 public:
  Session(const tile::Kernel& kernel, const thread::Program& program, const Target& target,
          const VerifyOptions& options);
  ~Session();

  const tile::Kernel& kernel() const;
  const thread::Program& program() const;
  const Target& target() const;
  Symbols& symbols();
  Premises& premises();
  /// Whether `VerifyOptions::shape` fixes any dim or scalar.
  bool shape_is_fixed() const;

  using Answer = smt::Answer;
  /// Whether some launch that the contract admits meets the condition. Quantified requirements are
  /// instantiated at the elements that it reads. Answers are cached.
  Answer possible(const Expr& condition);
  bool impossible(const Expr& condition) { return possible(condition) == Answer::No; }
  /// The values of `expressions` in one small launch that meets the condition.
  std::optional<std::vector<int64_t>> example(const Expr& condition, const Exprs& expressions);

  /// Counts the obligation, and returns whether it is proved. If it is not, `finish` looks for a
  /// witness.
  bool prove(Obligation obligation);
  /// Counts an obligation that an analysis has established by its own reasoning.
  void proved(FindingKind kind);
  /// Counts an obligation that cannot be analysed. `finish` tries a few small launches on it.
  void undecided(FindingKind kind, const Span& span, std::string reason);
  /// Records a finding of a kind that needs no witness.
  void invalid(Finding finding);

  /// For the analysis of tags to fill in before `finish`.
  tile::ConsumedFields& consumed();

  /// Shrinks and replays the failed obligations. The findings are the simulator's, so each is real.
  Report finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace pavo::prover
