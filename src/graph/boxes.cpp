#include "graph/boxes.h"

#include <algorithm>

namespace pavo::graph {
namespace {

/// The one place at which the index is the variable plus something else.
std::optional<int> place_of(const Exprs& index, const Expr& variable) {
  const auto has_it = [&](const Expr& each) { return contains(each, variable); };
  const auto found = std::ranges::find_if(index, has_it);
  if (std::ranges::count_if(index, has_it) != 1 || has_it(*found - variable)) return {};
  return found - index.begin();
}

}  // namespace

std::optional<Box> box_of(const Group& group, int step, const Axis& first, const Axis& second) {
  const Step* load = padded_load(group, step);
  if (load == nullptr || !load->operands.empty()) return {};
  const Access& access = group.accesses[load->access];
  const Extents& shape = access.shape;
  const auto rows = place_of(access.index, first.variable);
  const auto columns = place_of(access.index, second.variable);
  if (!rows || !columns || *rows == *columns) return {};
  const auto inside = [&](int axis) { return between(0, access.index[axis], shape[axis]); };
  if (load->expr != (inside(*rows) && inside(*columns))) return {};

  const int last = static_cast<int>(shape.size()) - 1;
  const Expr start = access.index.back() - (*rows == last ? first : second).variable;
  return Box{load->access, *rows, *columns,
             std::max(*rows, *columns) == last && shape.back() % box_alignment == 0 &&
                 known_divisor(start) % box_alignment == 0};
}

}  // namespace pavo::graph
