// What an integer can be that is loaded from memory which the kernel also writes: what the memory
// held at first, or what some write put at that index.
//
// Unwritten memory is taken to hold 0. That hides no fault, since the analysis of data flow shows
// that unwritten values reach no index, mask or condition.
#pragma once

#include "verify/access.h"

namespace pavo::prover {

class StoredValues {
 public:
  explicit StoredValues(Symbols& symbols) : symbols_(symbols) {}

  /// What is known of the loaded integers that a condition mentions.
  Expr facts(const Expr& condition);

 private:
  Expr fact_of(tile::OpId load, const Expr& application);
  const MemoryAccess& read_of(tile::OpId op) const;
  /// What a write puts at its element; empty if that is not known.
  std::optional<Expr> written(const MemoryAccess& write);

  Symbols& symbols_;
  std::vector<MemoryAccess> accesses_;
  ExprMap<Expr> facts_;
};

}  // namespace pavo::prover
