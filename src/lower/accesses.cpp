// Loads, stores and atomics.
#include "lower/accesses.h"

#include <algorithm>

#include "base/text.h"
#include "lower/barriers.h"
#include "lower/checks.h"
#include "lower/operations.h"
#include "lower/proxies.h"
#include "lower/transfer.h"
#include "lower/values.h"

namespace pavo::lowering {
namespace {

Exprs addresses_of(const Context& context, const tile::Memory& memory, const Expr& stage,
                   const Points& indices) {
  Exprs addresses;
  if (memory.space == Space::Shared) {
    for (const Point& index : indices)
      addresses.push_back(context.memory.address(memory.index, stage, index));
    return addresses;
  }
  const TensorParameter& tensor = context.kernel.contract.tensors[memory.index];
  Exprs strides(tensor.shape.size(), size_in_bytes(tensor.dtype));
  for (int axis = 0; axis + 1 < static_cast<int>(strides.size()); ++axis) {
    strides[axis] = strides[axis] * context.parameters.at(stride_variable(tensor, axis));
  }
  for (const Point& index : indices) {
    Expr& address = addresses.emplace_back(0);
    for (size_t axis = 0; axis < index.size(); ++axis)
      address = address + index[axis] * strides[axis];
  }
  return addresses;
}

Regs fetch_broadcast(Context& context, ValueId value, const tile::Shape& whole,
                     const Points& points) {
  return fetch(context, value, broadcast_points(context.shape(value), whole, points));
}

/// `x[i] = f(x[i])` on a tensor needs no `pv.sync()`: to its author, one element is read and then
/// written. Where that involves several threads, ordering them is the compiler's business.
void order_in_place_update(Context& context, const tile::Memory& memory, const tile::Shape& shape,
                           const Layout& layout) {
  const tile::Kernel& kernel = context.kernel;
  if (memory.space != Space::Global || context.op().per_thread || context.crew.first_thread_only)
    return;
  for (OpId id = 0; id < static_cast<OpId>(kernel.ops.size()); ++id) {
    const tile::Op& op = kernel.op(id);
    const auto* load = op.as<tile::Load>();
    if (load == nullptr || op.per_thread || load->source.memory.space != Space::Global ||
        load->source.memory.index != memory.index || context.shape(op.results[0]) != shape ||
        tile::role_of(kernel, id) != context.crew.role) {
      continue;
    }
    if (context.layouts.of_value[op.results[0]] == layout &&
        layout.is_first_holder(context.crew.thread).is_true())
      continue;
    const auto barrier = [&] { synchronise(context, true); };
    context.needs.of_op[id] == Need::Real ? barrier() : context.builder.ghost(barrier);
  }
}

}  // namespace

Points indices_at(Context& context, const tile::Elements& elements, const Points& points) {
  Points indices(points.size());
  for (const ValueId index : elements.indices) {
    const Exprs along_axis = integers(context, index, points);
    for (size_t i = 0; i < points.size(); ++i) indices[i].push_back(along_axis[i]);
  }
  return indices;
}

Transfer plan_access(Context& context, const tile::Elements& elements, const tile::Shape& shape,
                     const Layout& layout, bool writes, Points points) {
  if (points.empty()) points = points_of(context, layout);
  const tile::Memory& memory = elements.memory;
  Transfer transfer{memory.space, memory.space == Space::Global ? memory.index : absent,
                    tile::dtype_of(context.kernel, memory), std::move(points)};
  const Expr stage = use_stage(context, memory);
  const Points indices = indices_at(context, elements, transfer.points);
  transfer.addresses = addresses_of(context, memory, stage, indices);
  transfer.masks = integers(context, elements.mask, transfer.points);
  const bool shared_out = writes && !context.op().per_thread;
  const Expr active = shared_out ? layout.is_first_holder(context.crew.thread) : Expr(1);
  for (size_t i = 0; i < indices.size(); ++i) {
    transfer.masks[i] = all_of({transfer.masks[i], active, inside(transfer.points[i], shape)});
  }
  context.builder.ghost([&] {
    for (size_t i = 0; i < indices.size(); ++i)
      check_bounds(context, memory, indices[i], transfer.masks[i]);
  });

  const bool computable =
      std::all_of(elements.indices.begin(), elements.indices.end(), [&](ValueId index) {
        const Exprs leaves = collect(context.forms.form(index), Expr::Kind::Apply);
        return std::all_of(leaves.begin(), leaves.end(),
                           [](const Expr& leaf) { return leaf.operands().empty(); });
      });
  if (computable) {
    transfer.locate = [&context, &elements, stage](const Points& points) {
      return addresses_of(context, elements.memory, stage, indices_at(context, elements, points));
    };
  }
  return transfer;
}

void fence_if_needed(Context& context, const tile::Memory& memory, bool writes) {
  if (memory.space == Space::Shared && needs_proxy_fence(context.kernel, memory.index, writes)) {
    context.builder.emit(thread::Fence{thread::Fence::Kind::AsyncProxy});
  }
}

void lower_action(Context& context, const tile::Load& access) {
  const ValueId result = context.result();
  const Layout& layout = context.layouts.of_value[result];
  const Transfer transfer =
      plan_access(context, access.source, context.shape(result), layout, false);
  const Regs fill =
      access.other == absent
          ? Regs{}
          : fetch_broadcast(context, access.other, context.shape(result), transfer.points);
  bind(context, result, layout, load(context, transfer, fill),
       fill.empty() ? range_of_elements(context, access.source.memory) : Interval{});
  fence_if_needed(context, access.source.memory, false);
}

void lower_action(Context& context, const tile::Store& access) {
  const Layout& layout = context.layouts.of_op[context.builder.origin];
  const Regs sources =
      fetch_broadcast(context, access.value, access.shape, points_of(context, layout));
  order_in_place_update(context, access.target.memory, access.shape, layout);
  store(context, plan_access(context, access.target, access.shape, layout, true), sources);
  fence_if_needed(context, access.target.memory, true);
}

void lower_action(Context& context, const tile::Atomic& atomic) {
  Builder& builder = context.builder;
  const DType dtype = tile::dtype_of(context.kernel, atomic.target.memory);
  if (size_in_bytes(dtype) < 4) {
    throw UserError(FindingKind::Type, context.op().span,
                    text("there is no atomic {} on {}", name(atomic.function), name(dtype)),
                    "use a tensor of f32, i32 or i64");
  }
  const Layout& layout = context.layouts.of_op[builder.origin];
  const Regs sources =
      fetch_broadcast(context, atomic.value, atomic.shape, points_of(context, layout));
  order_in_place_update(context, atomic.target.memory, atomic.shape, layout);
  const Transfer transfer = plan_access(context, atomic.target, atomic.shape, layout, true);
  for (size_t i = 0; i < sources.size(); ++i) {
    builder.emit(
        thread::Atomic{atomic.function, sources[i],
                       builder.address(transfer.space, transfer.tensor, transfer.addresses[i]),
                       builder.predicate(transfer.masks[i])});
  }
  fence_if_needed(context, atomic.target.memory, true);
}

}  // namespace pavo::lowering
