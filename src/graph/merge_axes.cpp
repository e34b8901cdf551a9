#include "graph/merge_axes.h"

#include <algorithm>

#include "base/text.h"

namespace pavo::graph {
namespace {

constexpr int64_t longest_axis = (int64_t{1} << 30) - 1;

class Merger {
 public:
  Merger(const Axis& outer, const Axis& inner) : outer_(outer), inner_(inner) {
    const std::string name = text("{}_{}", outer.variable.name(), inner.variable.name().substr(1));
    both_.extent = outer.extent * inner.extent;
    both_.variable = Expr::variable(name, {0, both_.extent - 1});
  }

  const Axis& both() const { return both_; }

  /// False, with the group left half changed, if some part of it tells the two axes apart.
  bool merge(Group& group) const {
    return both_.extent <= longest_axis &&
           std::ranges::all_of(group.steps, [&](Step& each) { return merge(each.expr); }) &&
           std::ranges::all_of(group.accesses, [&](Access& each) { return merge(each); });
  }

 private:
  bool merge(Expr& expr) const {
    const auto at = [&](const Expr& place) {
      return substitute(expr, {{outer_.variable, 0}, {inner_.variable, place}});
    };
    if (at(outer_.variable * inner_.extent + inner_.variable) != expr) return false;
    expr = at(both_.variable);
    return true;
  }

  bool merge(Access& access) const {
    Exprs& index = access.index;
    Extents& shape = access.shape;
    const auto place_of = [&](const Axis& axis) {
      const auto has_it = [&](const Expr& each) { return contains(each, axis.variable); };
      return std::ranges::find_if(index, has_it) - index.begin();
    };
    const auto first = place_of(outer_);
    for (auto last = place_of(inner_); last > first && last < std::ssize(index); --last) {
      index[first] = index[first] * shape[first + 1] + index[first + 1];
      shape[first] *= shape[first + 1];
      index.erase(index.begin() + first + 1);
      shape.erase(shape.begin() + first + 1);
      if (shape[first] > longest_axis) return false;
    }
    return std::ranges::all_of(index, [&](Expr& each) { return merge(each); });
  }

  Axis outer_;
  Axis inner_;
  Axis both_;
};

/// From the innermost axis outwards, passing over those of extent 1.
void merge_within(Group& group, std::vector<Axis> Group::* list) {
  const auto is_scanned = [&](const Axis& axis) {
    return list == &Group::axes && is_reduced(group, axis);
  };
  for (auto inner = std::ssize(group.*list) - 1, outer = inner - 1; outer >= 0; --outer) {
    const std::vector<Axis> axes = group.*list;
    if (axes[outer].extent == 1) continue;
    if (axes[inner].extent > 1 && !is_scanned(axes[outer]) && !is_scanned(axes[inner])) {
      const Merger merger(axes[outer], axes[inner]);
      if (Group merged = group; merger.merge(merged)) {
        std::vector<Axis>& fewer = merged.*list;
        fewer.erase(fewer.begin() + outer + 1, fewer.begin() + inner + 1);
        fewer[outer] = merger.both();
        group = std::move(merged);
      }
    }
    inner = outer;
  }
}

}  // namespace

Group merge_axes(Group group) {
  const auto holds_indices = [](const Access& each) { return each.bound > 0; };
  if (group.scatter || std::ranges::any_of(group.accesses, holds_indices)) return group;
  merge_within(group, &Group::axes);
  merge_within(group, &Group::reduced_axes);
  return group;
}

}  // namespace pavo::graph
