#include "algebra/layout.h"

#include <algorithm>
#include <charconv>

#include "base/text.h"

namespace pavo {
namespace {

bool in_register(const Digit& digit) { return digit.source == Digit::Source::Register; }

std::vector<Digit> digits_from(const Layout& layout, Digit::Source source) {
  std::vector<Digit> found;
  for (const std::vector<Digit>& axis : layout.axes) {
    std::copy_if(axis.begin(), axis.end(), std::back_inserter(found),
                 [&](const Digit& digit) { return digit.source == source && digit.radix > 1; });
  }
  std::sort(found.begin(), found.end(),
            [](const Digit& a, const Digit& b) { return a.stride < b.stride; });
  return found;
}

struct Reader {
  std::string_view rest;

  bool take(char expected) {
    rest.remove_prefix(std::min(rest.find_first_not_of(' '), rest.size()));
    if (!rest.starts_with(expected)) return false;
    rest.remove_prefix(1);
    return true;
  }
  bool take(int64_t& number) {
    constexpr int64_t largest = 1 << 20;
    const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), number);
    rest.remove_prefix(end - rest.data());
    return error == std::errc() && number >= 1 && number <= largest;
  }
};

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
  Exprs gaps_are_zero;
  int64_t covered = 1;
  for (const Digit& digit : digits_from(*this, Digit::Source::Thread)) {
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

std::optional<Layout> parse_layout(std::string_view text) {
  Reader reader{text};
  Layout layout;
  do {
    if (!reader.take('(')) return std::nullopt;
    std::vector<Digit>& axis = layout.axes.emplace_back();
    while (!reader.take(')')) {
      Digit digit;
      if (!reader.take(digit.radix) || !reader.take(':')) return std::nullopt;
      const bool of_thread = reader.take('t');
      if ((!of_thread && !reader.take('r')) || !reader.take(digit.stride)) return std::nullopt;
      if (of_thread) digit.source = Digit::Source::Thread;
      if (digit.radix > 1) axis.push_back(digit);
    }
  } while (reader.take('x'));
  return reader.rest.empty() ? std::optional(layout) : std::nullopt;
}

std::optional<std::string> layout_fault(const Layout& layout, const std::vector<int64_t>& shape,
                                        int64_t threads) {
  constexpr int64_t most_registers = 1 << 20;
  constexpr int64_t warp_size = 32;
  if (layout.axes.size() != shape.size()) {
    return text("it has {} axes, and the tile has {}", layout.axes.size(), shape.size());
  }
  int64_t covered = 1;
  for (const Digit& digit : digits_from(layout, Digit::Source::Register)) {
    if (digit.stride != covered)
      return text("its next register digit should have stride {}", covered);
    covered *= digit.radix;
    if (covered > most_registers) return "it has too many registers";
  }
  covered = 1;
  for (const Digit& digit : digits_from(layout, Digit::Source::Thread)) {
    if (digit.stride % covered != 0)
      return text("its thread digit of stride {} overlaps another", digit.stride);
    covered = digit.stride * digit.radix;
    if (covered > threads) return text("it needs {} threads, and there are {}", covered, threads);
    // Shuffles exchange lanes bit by bit.
    for (const int64_t boundary : {digit.stride, covered}) {
      if (boundary % warp_size != 0 && warp_size % boundary != 0)
        return "its digits within a warp are not powers of two";
    }
  }
  for (int axis = 0; axis < static_cast<int>(shape.size()); ++axis) {
    if (layout.span(axis) < shape[axis]) {
      return text("it covers {} of the {} elements along axis {}", layout.span(axis), shape[axis],
                  axis);
    }
  }
  return std::nullopt;
}

}  // namespace pavo
