#include "lower/dense.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "ir/tile_queries.h"

namespace pavo::lowering {
namespace {

constexpr int64_t vector_bytes = 16;
constexpr int64_t sector_bytes = 32;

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

/// The sectors that a warp's worth of neighbours touch in the first tile, for each of them.
double sectors_along(const Expr& bytes, int axis, int64_t extent) {
  const int64_t steps = std::min<int64_t>(extent, tile::warp_size);
  std::set<int64_t> sectors;
  for (int64_t step = 0; step < steps; ++step) {
    const auto place = [&](const Expr& leaf, const auto&) {
      return leaf == Forms::axis(axis) ? step : 0;
    };
    sectors.insert(floor_div(evaluate(bytes, place), sector_bytes));
  }
  return static_cast<double>(sectors.size()) / static_cast<double>(steps);
}

std::optional<int> closest_axis(const Expr& bytes, const tile::Shape& shape) {
  std::optional<int> closest;
  double fewest = 1;
  for (int axis = static_cast<int>(shape.size()) - 1; axis >= 0; --axis) {
    if (!contains(bytes, Forms::axis(axis))) continue;
    if (const double sectors = sectors_along(bytes, axis, shape[axis]); sectors < fewest) {
      fewest = sectors;
      closest = axis;
    }
  }
  return closest;
}

}  // namespace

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
  const int element = size_in_bytes(tile::dtype_of(kernel, elements.memory));
  Expr offset = 0;
  for (size_t axis = 0; axis < strides.size(); ++axis)
    offset = offset + forms.form(elements.indices[axis]) * strides[axis];

  if (const auto axis = forms.contiguous_axis(elements, static_cast<int>(shape.size()))) {
    const Expr start = in_steps(kernel, forms, substitute(offset, {{Forms::axis(*axis), 0}}));
    const int64_t vector = vector_bytes / element;
    int64_t run = std::gcd(known_divisor(start), vector);
    if (elements.mask != tile::absent)
      run = std::gcd(run, tile::shape_of(kernel, elements.memory).back().value());
    return Walk{*axis, run == vector ? 0 : run};
  }
  if (!std::ranges::all_of(elements.indices, [&](auto index) { return forms.is_free(index); }))
    return {};
  const auto axis = closest_axis(offset * element, shape);
  return axis ? std::optional(Walk{*axis}) : std::nullopt;
} catch (const ExprOverflow&) {
  return {};
}

}  // namespace pavo::lowering
