// The shadows of a matrix product, and its built-in invariant: two elements that are multiplied
// agree on every field that both have.
//
// Rows and columns are summarised once each, so an element of the result costs the same whatever
// the depth, and those that are all zero cost almost nothing.
#pragma once

#include <array>
#include <vector>

#include "sim/check/shadows.h"

namespace pavo::sim {

/// One warp's or wave's share of a tensor-core instruction.
struct Product {
  static constexpr int rows = 16;
  /// The left factor is stored by rows, the right by columns, and the sums by rows.
  static constexpr int left = 0;
  static constexpr int right = 1;
  static constexpr int sums = 2;

  int columns = 0;
  int depth = 0;
  std::array<std::vector<Shadow>, 3> shadows;
  std::span<const uint8_t> holders;  ///< The lane of each sum.

  size_t size(int matrix) const {
    return matrix == left ? rows * depth : matrix == right ? columns * depth : rows * columns;
  }
};

class Products {
 public:
  Products(const Run& run, Shadows& shadows) : run_(run), shadows_(shadows) {}

  /// Adds the products to the sums. Of a wave, `warp` is the first half.
  void multiply(const Warp& warp, Product& product);

 private:
  /// A row of the left factor or a column of the right that is not all zero.
  struct Line {
    int number = 0;
    std::span<const Shadow> elements;
    uint32_t kept = 0;
    uint32_t nonzero = 0;  ///< A bit a position.
    FieldMask fields = 0;  ///< That any element has.
    /// Some element is garbage or infinite, so that it matters even against a zero.
    bool special = false;
    /// The nonzero elements all have `rest` once the consumed fields are gone.
    bool uniform = true;
    TagId rest = no_fields;
  };

  void summarise(const Product& product, int matrix, FieldMask consumed, std::vector<Line>& lines);
  std::vector<const Line*> distinct(const std::vector<Line>& lines, FieldMask fields) const;
  FieldMask common_fields() const;
  int summing_lane(const Line& row, const Line& column) const;
  void check_invariant(const Warp& warp) const;
  FieldMask disagreement(Shadow left, Shadow right) const;
  void check_pair(const Warp& warp, const Line& row, const Line& column) const;
  void survey(const Warp& warp) const;
  Shadow accumulate(Shadow sum, const Line& row, const Line& column, OpId op);
  void spread_specials(Product& product, OpId op);

  const Run& run_;
  Shadows& shadows_;
  const Product* product_ = nullptr;
  std::vector<Line> rows_;
  std::vector<Line> columns_;
};

}  // namespace pavo::sim
