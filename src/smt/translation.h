// One purified condition in Z3's terms, and Z3's model of it in ours.
#pragma once

#include <z3.h>

#include "smt/engine.h"

namespace pavo::smt {

/// The width at which signed arithmetic is exact for every part of the expression, if 64 will do.
std::optional<int> bits_needed(const Expr& expr);

class Translation {
 public:
  using Terms = std::vector<Z3_ast>;

  /// `width` is for Theory::BitVectors, and 0 otherwise.
  Translation(Z3_context z3, Theory theory, int width);

  /// The condition, and the ranges of its unknowns.
  Terms assertions(const Expr& condition);
  /// Empty if a value does not fit in 64 bits.
  std::optional<Model> read(Z3_model found);

 private:
  Z3_ast truth(const Expr& expr);
  Z3_ast integer(const Expr& expr);
  Terms each(const Expr& expr, Z3_ast (Translation::*translate)(const Expr&));
  Z3_ast make_truth(const Expr& expr);
  Z3_ast make_integer(const Expr& expr);

  Z3_ast number(int64_t value) { return Z3_mk_int64(z3_, value, sort_); }
  Z3_symbol symbol(const std::string& name) { return Z3_mk_string_symbol(z3_, name.c_str()); }
  Z3_ast at_most(Z3_ast a, Z3_ast b);
  Z3_ast product(const Terms& factors);
  Z3_ast sum(const Expr& expr, Terms terms);
  Z3_ast division(const Expr& expr, const Terms& x);
  Z3_ast leaf(const Expr& expr, const Terms& arguments);
  Z3_ast opaque(const Expr& expr);
  Z3_ast within(Z3_ast term, Interval range);
  std::optional<int64_t> value_of(Z3_model found, const Expr& expr);

  Z3_context z3_;
  Theory theory_;
  int width_;
  Z3_sort sort_;
  ExprMap<Z3_ast> truths_;
  ExprMap<Z3_ast> numbers_;
  Exprs leaves_;
  Terms assumptions_;
  int opaque_count_ = 0;
};

}  // namespace pavo::smt
