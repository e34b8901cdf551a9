// Each integer or bool tile as one expression over its coordinates.
//
// `i * 64 + pv.arange(64)[:, None]` is `64 * %i + axis0`. Such a tile needs no registers and no
// layout: it is evaluated wherever an element is wanted. What has no formula (a loaded tile, a loop
// variable, a comparison of floats) is a leaf, `%id[coordinates]`, and is held in registers.
#pragma once

#include <optional>

#include "ir/tile.h"

namespace pavo::lowering {

class Forms {
 public:
  explicit Forms(const tile::Kernel& kernel);

  /// The variable for a tile's coordinate along an axis.
  static Expr axis(int number);
  /// The value that a leaf stands for.
  static tile::ValueId value_of(const Expr& leaf);

  /// Of an integer or bool value.
  const Expr& form(tile::ValueId value) const { return *forms_.at(value); }
  bool has_formula(tile::ValueId value) const { return has_formula_[value]; }
  /// A formula over indices alone, a constant, or such a value rearranged.
  bool is_free(tile::ValueId value) const { return free_[value]; }

  /// The axis of an access of rank `rank` along which it visits consecutive elements, if any.
  std::optional<int> contiguous_axis(const tile::Elements& elements, int rank) const;

 private:
  std::optional<Expr> formula(const tile::Op& op) const;
  void define_leaf(tile::ValueId value);

  const tile::Kernel& kernel_;
  std::vector<std::optional<Expr>> forms_;
  std::vector<bool> has_formula_;
  std::vector<bool> free_;
};

}  // namespace pavo::lowering
