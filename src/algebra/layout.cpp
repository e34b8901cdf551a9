#include "algebra/layout.h"

#include <algorithm>

#include "base/text.h"

namespace pavo {
namespace {

bool in_register(const Digit& digit) { return digit.source == Digit::Source::Register; }

}  // namespace

int64_t Layout::registers() const {
  int64_t count = 1;
  for (const std::vector<Digit>& axis : axes) {
    for (const Digit& digit : axis) count *= in_register(digit) ? digit.radix : 1;
  }
  return count;
}

int64_t Layout::span(int axis) const {
  int64_t reach = 1;
  for (const Digit& digit : axes[axis]) reach *= digit.radix;
  return reach;
}

std::vector<int64_t> Layout::coordinates(int64_t thread, int64_t reg) const {
  std::vector<int64_t> result;
  for (const std::vector<Digit>& axis : axes) {
    int64_t coordinate = 0;
    int64_t weight = 1;
    for (const Digit& digit : axis) {
      coordinate += (in_register(digit) ? reg : thread) / digit.stride % digit.radix * weight;
      weight *= digit.radix;
    }
    result.push_back(coordinate);
  }
  return result;
}

Exprs Layout::coordinates(const Expr& thread, int64_t reg) const {
  const std::vector<int64_t> of_register = coordinates(int64_t{0}, reg);
  Exprs result;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    Expr coordinate = of_register[axis];
    int64_t weight = 1;
    for (const Digit& digit : axes[axis]) {
      if (!in_register(digit))
        coordinate = coordinate + thread / digit.stride % digit.radix * weight;
      weight *= digit.radix;
    }
    result.push_back(coordinate);
  }
  return result;
}

Expr Layout::is_first_holder(const Expr& thread) const {
  std::vector<Digit> used;
  for (const std::vector<Digit>& axis : axes) {
    std::copy_if(axis.begin(), axis.end(), std::back_inserter(used),
                 [](const Digit& digit) { return !in_register(digit) && digit.radix > 1; });
  }
  std::sort(used.begin(), used.end(),
            [](const Digit& a, const Digit& b) { return a.stride < b.stride; });
  Exprs gaps_are_zero;
  int64_t covered = 1;
  for (const Digit& digit : used) {
    gaps_are_zero.push_back(equal(thread / covered % (digit.stride / covered), 0));
    covered = digit.stride * digit.radix;
  }
  gaps_are_zero.push_back(thread < covered);
  return all_of(gaps_are_zero);
}

Layout Layout::select_axes(const std::vector<int>& kept) const {
  Layout result;
  for (const int axis : kept) result.axes.push_back(axis < 0 ? std::vector<Digit>{} : axes[axis]);
  std::vector<Digit*> order;
  for (std::vector<Digit>& axis : result.axes) {
    for (Digit& digit : axis) {
      if (in_register(digit)) order.push_back(&digit);
    }
  }
  std::stable_sort(order.begin(), order.end(),
                   [](const Digit* a, const Digit* b) { return a->stride < b->stride; });
  int64_t stride = 1;
  for (Digit* digit : order) {
    digit->stride = stride;
    stride *= digit->radix;
  }
  return result;
}

std::string to_string(const Layout& layout) {
  const auto spell = [](const Digit& digit) {
    return text("{}:{}{}", digit.radix, in_register(digit) ? 'r' : 't', digit.stride);
  };
  return join(layout.axes, " x ",
              [&](const std::vector<Digit>& axis) { return "(" + join(axis, " ", spell) + ")"; });
}

}  // namespace pavo
