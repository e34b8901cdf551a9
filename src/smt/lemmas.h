// Facts that let linear arithmetic reason about products, quotients and bits.
//
// With `i * N` and `j * N` taken as two unknowns, `i < j` implies `i * N + N <= j * N` is all that
// it takes to show that a flat offset is injective. Z3 settles such a formula in a millisecond, and
// may run for long on the nonlinear one.
#pragma once

#include "algebra/expr.h"

namespace pavo::smt {

/// Lemmas about pairs grow as the square, so they are left out among more terms than this.
constexpr size_t most_paired = 24;

/// A condition that is satisfiable exactly if this one is, with the same values for its variables,
/// in which every divisor is a positive constant and no Pow2 is left.
Expr purify(const Expr& condition);

/// Truths about the products in a purified condition.
Expr product_lemmas(const Expr& condition);

/// How the quotients and remainders of one number by several constants are related.
Expr digit_lemmas(const Expr& condition);
/// Truths that bring in new products: from `h < Q`, where `h * K` occurs, `h * K + K <= Q * K`.
Expr further_products(const Expr& condition);
/// Gives each product a small factor, and is linear and exact for such factors.
Expr small_factors(const Expr& condition);

bool has_bit_operations(const Expr& condition);
/// Truths about the bit operations in a purified condition, as whole numbers.
Expr bit_lemmas(const Expr& condition);
/// Defines those whose operands have few bits, over fresh variables for the bits.
Expr exact_bits(const Expr& condition);

}  // namespace pavo::smt
