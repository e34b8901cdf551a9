#include "lower/arguments.h"

#include <algorithm>

#include "lower/dense.h"

namespace pavo::lowering {
namespace {

using Kind = LaunchArgument::Kind;

struct TensorUse {
  bool read_in_runs = false;  ///< Some tile access could use vectors.
  bool masked = false;        ///< And one such has a mask, which whole vectors would share.
};

std::vector<TensorUse> find_uses(const Context& context) {
  const tile::Kernel& kernel = context.kernel;
  std::vector<TensorUse> uses(kernel.contract.tensors.size());
  const auto note = [&](const tile::Elements& elements, const tile::Shape& shape) {
    if (elements.memory.space != Space::Global) return;
    const auto axis = context.forms.contiguous_axis(elements, static_cast<int>(shape.size()));
    const bool may_have_runs =
        dense_strides(kernel, context.variant, elements.memory.index).has_value() && !shape.empty();
    if (axis ? shape[*axis] % 2 != 0 : !may_have_runs) return;
    TensorUse& use = uses[elements.memory.index];
    use.read_in_runs = true;
    use.masked = use.masked || elements.mask != absent;
  };
  for (OpId id = 0; id < static_cast<OpId>(kernel.ops.size()); ++id) {
    const tile::Op& op = kernel.op(id);
    if (context.needs.of_op[id] != Need::Real) continue;
    if (const auto* load = op.as<tile::Load>()) note(load->source, context.shape(op.results[0]));
    if (const auto* store = op.as<tile::Store>()) note(store->target, store->shape);
    if (const auto* copy = op.as<tile::CopyAsync>()) note(copy->source, copy->shape);
  }
  return uses;
}

/// Passes `value`, a multiple of `unit`, as that many units, so that the simplifier sees the
/// factor.
Expr pass_multiple(Context& context, const Expr& value, Interval range, int64_t unit) {
  return pass_integer(context, value / unit,
                      {ceil_div(range.low, unit), floor_div(range.high, unit)}) *
         unit;
}

void declare_dims(Context& context, const std::vector<TensorUse>& uses, Exprs& guard) {
  const Contract& contract = context.kernel.contract;
  for (const Expr& dim : contract.dims) {
    Interval range = dim.range();
    int64_t unit = 1;
    if (context.variant == Variant::Aligned) {
      range.high = std::max(range.low, std::min(range.high, moderate_size));
      for (size_t i = 0; i < uses.size(); ++i) {
        const TensorParameter& tensor = contract.tensors[i];
        // A row of two halves has a mask that ends in its middle.
        const bool sets_length = tensor.shape.back() == dim || tensor.shape.back() == 2 * dim;
        if (!uses[i].masked || !sets_length) continue;
        unit = std::max<int64_t>(unit, vector_bytes / size_in_bytes(tensor.dtype));
      }
      guard.push_back(dim <= range.high && equal(dim % unit, 0));
    }
    context.parameters[dim] = pass_multiple(context, dim, range, unit);
  }
}

void declare_tensor(Context& context, int index, const TensorUse& use, Exprs& guard) {
  const TensorParameter& tensor = context.kernel.contract.tensors[index];
  const bool moderate = context.variant == Variant::Aligned;
  const bool is_copied = must_be_aligned(context.kernel, index);
  const bool aligned = is_copied || (moderate && use.read_in_runs);
  const int element = size_in_bytes(tensor.dtype);
  const int unit = aligned ? vector_bytes / element : 1;
  add_argument(context, {Kind::Tensor, index});
  context.alignment.push_back(aligned ? vector_bytes : element);
  if (is_copied) context.program.launch.aligned_tensors.push_back(index);
  if (moderate && aligned) guard.push_back(equal(address_variable(tensor) % vector_bytes, 0));

  const auto dense = dense_strides(context.kernel, context.variant, index);
  for (int axis = 0; axis + 1 < static_cast<int>(tensor.shape.size()); ++axis) {
    // An axis of extent 1 can have any stride, and only its index 0 is ever used.
    const Expr stride = select(tensor.shape[axis] > 1, stride_variable(tensor, axis), 0);
    if (dense) {
      const Expr known = select(tensor.shape[axis] > 1, (*dense)[axis], 0);
      guard.push_back(equal(stride, known));
      context.parameters[stride_variable(tensor, axis)] = known;
      continue;
    }
    const Interval range = moderate ? Interval{0, moderate_size * unit}
                                    : Interval{-largest_tensor_bytes, largest_tensor_bytes};
    if (moderate) guard.push_back(between(0, stride, range.high + 1) && equal(stride % unit, 0));
    context.parameters[stride_variable(tensor, axis)] = pass_multiple(context, stride, range, unit);
  }
}

/// A buffer's offsets have 32 bits, and the highest of them stands for a masked lane.
void declare_buffer(Context& context, const TensorParameter& tensor, Exprs& guard) {
  constexpr int64_t most_bytes = (int64_t{1} << 31) - 1;
  const int rank = static_cast<int>(tensor.shape.size());
  Expr elements = rank == 0 ? Expr(1) : tensor.shape.back();
  for (int axis = 0; axis + 1 < rank; ++axis)
    elements = elements + max(tensor.shape[axis] - 1, 0) * stride_variable(tensor, axis);
  const Expr bytes = max(elements, 0) * size_in_bytes(tensor.dtype);
  guard.push_back(bytes <= most_bytes);
  context.program.tensor_bytes.push_back(
      context.builder.compute(pass_integer(context, bytes, {0, most_bytes}), DType::I32));
}

}  // namespace

void add_argument(Context& context, LaunchArgument argument, Reg reg) {
  context.program.launch.arguments.push_back(std::move(argument));
  context.program.arguments.push_back(reg);
}

Expr pass_integer(Context& context, const Expr& value, Interval range) {
  if (value.is_constant()) return value;
  const Reg reg = context.builder.allocate(width_for(range));
  add_argument(context, {Kind::Integer, 0, value, width_for(range)}, reg);
  return context.builder.variable(reg, range, 0);
}

void declare_arguments(Context& context) {
  const Contract& contract = context.kernel.contract;
  const std::vector<TensorUse> uses = find_uses(context);
  Exprs guard;
  for (int i = 0; i < static_cast<int>(uses.size()); ++i)
    declare_tensor(context, i, uses[i], guard);
  for (int i = 0; i < static_cast<int>(contract.scalars.size()); ++i) {
    const DType dtype = contract.scalars[i].dtype;
    add_argument(context, {Kind::Scalar, i, 0, dtype},
                 context.scalar_arguments.emplace_back(context.builder.allocate(dtype)));
  }
  declare_dims(context, uses, guard);
  if (context.target.has_buffers && context.variant == Variant::Aligned) {
    for (const TensorParameter& tensor : contract.tensors) declare_buffer(context, tensor, guard);
  }
  context.program.launch.guard = all_of(guard);
}

}  // namespace pavo::lowering
