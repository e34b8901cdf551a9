#include "lower/dense.h"

#include <algorithm>
#include <set>

#include "ir/tile_queries.h"

namespace pavo::lowering {
namespace {

constexpr int64_t sector_bytes = 32;

/// With each loop's counter as its start plus some steps, which shows what divides it.
Expr in_steps(const tile::Kernel& kernel, const Forms& forms, const Expr& form) {
  return rewrite(form, [&](const Expr& each) {
    if (each.kind() != Expr::Kind::Apply) return each;
    const tile::ValueId value = Forms::value_of(each);
    const tile::Op& op = kernel.definer(value);
    const auto* loop = op.as<tile::For>();
    if (loop == nullptr || op.regions[0].arguments[0] != value) return each;
    return in_steps(kernel, forms, forms.form(loop->start)) + forms.form(loop->step) * each;
  });
}

/// An access's offset in elements, and its mask, over the tile's coordinates.
class Path {
 public:
  Path(const tile::Kernel& kernel, const Forms& forms, const tile::Elements& elements,
       const tile::Shape& shape, const tile::Shape& strides)
      : shape_(shape), element_(size_in_bytes(tile::dtype_of(kernel, elements.memory))) {
    const auto form_of = [&](tile::ValueId value) {
      ExprMap<Expr> broadcast;
      for (int axis = 0; const int64_t extent : kernel.value(value).shape) {
        if (extent == 1) broadcast[Forms::axis(axis)] = 0;
        ++axis;
      }
      return in_steps(kernel, forms, substitute(forms.form(value), broadcast));
    };
    for (size_t axis = 0; axis < strides.size(); ++axis)
      offset_ = offset_ + form_of(elements.indices[axis]) * strides[axis];
    if (elements.mask != tile::absent) mask_ = form_of(elements.mask);
  }

  /// The one along which a warp's worth of neighbours touch the fewest sectors, if they share any.
  std::optional<int> closest_axis() const {
    std::optional<int> closest;
    double fewest = 1;
    for (int axis = static_cast<int>(shape_.size()) - 1; axis >= 0; --axis) {
      if (!contains(offset_, Forms::axis(axis))) continue;
      const int64_t steps = std::min<int64_t>(shape_[axis], tile::warp_size);
      std::set<int64_t> sectors;
      for (int64_t step = 0; step < steps; ++step)
        sectors.insert(floor_div(distance(axis, step) * element_, sector_bytes));
      const double share = static_cast<double>(sectors.size()) / static_cast<double>(steps);
      if (share < fewest) closest = axis;
      fewest = std::min(fewest, share);
    }
    return closest;
  }

  int64_t run_along(int axis) const {
    int64_t run = 1;
    while (run * element_ < vector_bytes && has_runs(axis, 2 * run)) run *= 2;
    return run * element_ == vector_bytes ? 0 : run;
  }

  std::optional<Walk::Filling> filling_along(int axis) const {
    const int64_t ways = distance(axis, 1);
    if (ways != 2 && ways != 4) return {};
    for (int other = 0; other < std::ssize(shape_); ++other) {
      if (shape_[other] % ways == 0 && distance(other, ways - 1) == ways - 1)
        return Walk::Filling{other, ways, has_runs(other, ways)};
    }
    return {};
  }

 private:
  /// In the first tile.
  int64_t distance(int axis, int64_t steps) const {
    const auto at = [&](int64_t place) {
      return evaluate(offset_, [&](const Expr& leaf, const auto&) {
        return leaf == Forms::axis(axis) ? place : 0;
      });
    };
    return at(steps) - at(0);
  }

  bool has_runs(int axis, int64_t length) const {
    const Expr along = Forms::axis(axis);
    const auto at = [&](const Expr& expr, int64_t place) {
      return substitute(expr, {{along, along * length + place}});
    };
    const Expr first = at(offset_, 0);
    bool does = known_divisor(first) % length == 0;
    for (int64_t place = 1; does && place < length; ++place)
      does = at(offset_, place) == first + place && at(mask_, place) == at(mask_, 0);
    return does;
  }

  const tile::Shape& shape_;
  int64_t element_;
  Expr offset_;
  Expr mask_;
};

}  // namespace

bool must_be_aligned(const tile::Kernel& kernel, int tensor) {
  return std::ranges::any_of(kernel.ops, [&](const tile::Op& op) {
    const bool is_asynchronous = op.as<tile::TmaLoad>() != nullptr ||
                                 op.as<tile::TmaStore>() != nullptr ||
                                 op.as<tile::CopyAsync>() != nullptr;
    return is_asynchronous && std::ranges::any_of(tile::memories_of(op), [&](const auto& memory) {
             return memory.space == tile::Space::Global && memory.index == tensor;
           });
  });
}

std::optional<tile::Shape> dense_strides(const tile::Kernel& kernel, Variant variant, int tensor) {
  const TensorParameter& parameter = kernel.contract.tensors[tensor];
  const Exprs& shape = parameter.shape;
  if (variant != Variant::Aligned || !kernel.contract.dims.empty() ||
      !std::ranges::all_of(shape, &Expr::is_constant))
    return {};
  const int64_t row_bytes = shape.back().value() * size_in_bytes(parameter.dtype);
  if (row_bytes % vector_bytes != 0 && must_be_aligned(kernel, tensor)) return {};
  tile::Shape strides(shape.size(), 1);
  for (size_t axis = shape.size() - 1; axis > 0; --axis) {
    if (__builtin_mul_overflow(strides[axis], shape[axis].value(), &strides[axis - 1]) ||
        strides[axis - 1] > largest_tensor_bytes)
      return {};
  }
  return strides;
}

std::optional<Walk> walk_of(const tile::Kernel& kernel, const Forms& forms,
                            const tile::Elements& elements, const tile::Shape& shape,
                            const tile::Shape& strides) try {
  const Path path(kernel, forms, elements, shape, strides);
  if (const auto axis = forms.contiguous_axis(elements, static_cast<int>(shape.size())))
    return Walk{*axis, path.run_along(*axis)};
  if (!std::ranges::all_of(elements.indices, [&](auto index) { return forms.is_free(index); }))
    return {};
  const auto axis = path.closest_axis();
  if (!axis) return {};
  return Walk{*axis, path.run_along(*axis), false, path.filling_along(*axis)};
} catch (const ExprOverflow&) {
  return {};
}

}  // namespace pavo::lowering
