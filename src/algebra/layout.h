// Which thread holds which element of a tile, and in which of its registers.
//
// A coordinate is written in mixed radix, and each digit is a digit of the thread's number or of
// the register's. The 16 x 8 accumulator of mma.sync, least significant digit first:
//
//   rows     8 from the thread at stride 4, then 2 from the register at stride 2
//   columns  2 from the register at stride 1, then 4 from the thread at stride 1
//
// so register r of lane t is row t / 4 % 8 + 8 (r / 2 % 2), column r % 2 + 2 (t % 4).
//
// Radices need not be powers of two, since the fastest tiles are often 80, 176 or 192 wide. Threads
// that differ only in digits that no axis uses hold copies of the same elements. The digits may
// span more than the tile; the elements beyond its shape are padding.
#pragma once

#include <string>
#include <vector>

#include "algebra/expr.h"

namespace pavo {

struct Digit {
  enum class Source : uint8_t { Register, Thread };
  Source source = Source::Register;
  int64_t radix = 1;
  int64_t stride = 1;
  bool operator==(const Digit&) const = default;
};

inline Digit register_digit(int64_t radix, int64_t stride) {
  return {Digit::Source::Register, radix, stride};
}
inline Digit thread_digit(int64_t radix, int64_t stride) {
  return {Digit::Source::Thread, radix, stride};
}

struct Layout {
  std::vector<std::vector<Digit>> axes;

  int64_t registers() const;
  /// How far the digits of an axis reach.
  int64_t span(int axis) const;

  std::vector<int64_t> coordinates(int64_t thread, int64_t reg) const;
  Exprs coordinates(const Expr& thread, int64_t reg) const;

  /// Whether `thread` is the first of those that hold the same elements.
  Expr is_first_holder(const Expr& thread) const;

  /// The layout whose axis i is this one's `kept[i]`, or a unit axis where that is negative. The
  /// registers are renumbered in their old order.
  Layout select_axes(const std::vector<int>& kept) const;

  bool operator==(const Layout&) const = default;
};

/// Such as "(8:t4 2:r2) x (2:r1 4:t1)": for each axis its digits, as radix, source and stride.
std::string to_string(const Layout& layout);
/// The inverse of `to_string`. Empty if the text is not of that form.
std::optional<Layout> parse_layout(std::string_view text);

/// Why `threads` threads cannot hold a tile of this shape in this layout, if they cannot.
std::optional<std::string> layout_fault(const Layout& layout, const std::vector<int64_t>& shape,
                                        int64_t threads);

}  // namespace pavo
