// Loads, stores, atomics and asynchronous copies.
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

/// For each point, its index on each axis of the memory.
Points indices_at(Context& context, const tile::Elements& elements, const Points& points) {
  Points indices(points.size());
  for (const ValueId index : elements.indices) {
    const Exprs along_axis = integers(context, index, points);
    for (size_t i = 0; i < points.size(); ++i) indices[i].push_back(along_axis[i]);
  }
  return indices;
}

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

/// This thread's part of an access. Of the threads that hold an element, one writes it.
Transfer plan(Context& context, const tile::Elements& elements, const tile::Shape& shape,
              const Layout& layout, bool writes) {
  const tile::Memory& memory = elements.memory;
  Transfer transfer{memory.space, memory.space == Space::Global ? memory.index : absent,
                    tile::dtype_of(context.kernel, memory), points_of(context, layout)};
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

Regs fetch_broadcast(Context& context, ValueId value, const tile::Shape& whole,
                     const Points& points) {
  return fetch(context, value, broadcast_points(context.shape(value), whole, points));
}

void fence_if_needed(Context& context, const tile::Memory& memory, bool writes) {
  if (memory.space == Space::Shared && needs_proxy_fence(context.kernel, memory.index, writes)) {
    context.builder.emit(thread::Fence{thread::Fence::Kind::AsyncProxy});
  }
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

Exprs conjuncts(const Expr& condition) {
  return condition.kind() == Expr::Kind::And ? condition.operands() : Exprs{condition};
}

/// Whether `stronger` implies `weaker`, as far as comparing their bounds shows.
bool entails(const Expr& stronger, const Expr& weaker) {
  if (stronger.is_false() || weaker.is_true()) return true;
  const Exprs given = conjuncts(stronger);
  const Exprs wanted = conjuncts(weaker);
  return std::all_of(wanted.begin(), wanted.end(), [&](const Expr& goal) {
    return std::any_of(given.begin(), given.end(), [&](const Expr& fact) {
      const bool bounds = fact.kind() == Expr::Kind::NonNegative && goal.kind() == fact.kind();
      return fact == goal || (bounds && (goal.operands()[0] - fact.operands()[0]).range().low >= 0);
    });
  });
}

/// How many elements from `first` on one cp.async can move; 0 if it cannot move even one. It reads
/// a prefix of its bytes and zeroes the rest.
size_t copy_width(const Context& context, const Transfer& source, const Transfer& target,
                  size_t first) {
  const size_t element = size_in_bytes(source.dtype);
  for (size_t count = 16 / element; count * element >= 4; count /= 2) {
    bool fits =
        is_vector(context, source, first, count) && is_vector(context, target, first, count);
    for (size_t i = first + 1; fits && i < first + count; ++i) {
      fits =
          target.masks[i] == target.masks[first] && entails(source.masks[i], source.masks[i - 1]);
    }
    if (fits) return count;
  }
  return 0;
}

}  // namespace

void lower_action(Context& context, const tile::Load& access) {
  const ValueId result = context.result();
  const Layout& layout = context.layouts.of_value[result];
  const Transfer transfer = plan(context, access.source, context.shape(result), layout, false);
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
  store(context, plan(context, access.target, access.shape, layout, true), sources);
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
  const Transfer transfer = plan(context, atomic.target, atomic.shape, layout, true);
  for (size_t i = 0; i < sources.size(); ++i) {
    builder.emit(
        thread::Atomic{atomic.function, sources[i],
                       builder.address(transfer.space, transfer.tensor, transfer.addresses[i]),
                       builder.predicate(transfer.masks[i])});
  }
  fence_if_needed(context, atomic.target.memory, true);
}

void lower_action(Context& context, const tile::CopyAsync& copy) {
  Builder& builder = context.builder;
  const Layout& layout = context.layouts.of_op[builder.origin];
  const Transfer source = plan(context, copy.source, copy.shape, layout, true);
  const Transfer target = plan(context, copy.target, copy.shape, layout, true);
  const int element = size_in_bytes(source.dtype);
  std::vector<size_t> starts = {0};
  while (starts.back() < source.points.size()) {
    const size_t count = copy_width(context, source, target, starts.back());
    if (count == 0) {
      // Finishing at once is one of the things that an asynchronous copy may do.
      store(context, target, load(context, source));
      fence_if_needed(context, copy.target.memory, true);
      return;
    }
    starts.push_back(starts.back() + count);
  }
  for (size_t piece = 0; piece + 1 < starts.size(); ++piece) {
    const size_t first = starts[piece];
    const size_t end = starts[piece + 1];
    builder.when(target.masks[first], [&] {
      thread::CopyAsync lowered{
          builder.shared(target.addresses[first]),
          builder.address(Space::Global, source.tensor, source.addresses[first]),
          static_cast<int>(end - first) * element};
      if (source.masks[first] == source.masks[end - 1]) {
        lowered.predicate = builder.predicate(source.masks[first]);
      } else {
        Expr elements_read = 0;
        for (size_t i = first; i < end; ++i) elements_read = elements_read + source.masks[i];
        lowered.bytes_read = builder.compute(elements_read * element, DType::I32);
      }
      builder.emit(lowered);
    });
  }
}

void lower_action(Context& context, const tile::CopyCommit& /*commit*/) {
  context.builder.emit(thread::CommitGroup{thread::Queue::Copy});
}

void lower_action(Context& context, const tile::CopyWait& wait) {
  context.builder.emit(thread::WaitGroups{thread::Queue::Copy, wait.pending});
  const std::vector<int> buffers = copied_buffers(context.kernel);
  if (std::any_of(buffers.begin(), buffers.end(),
                  [&](int buffer) { return needs_proxy_fence(context.kernel, buffer, true); })) {
    context.builder.emit(thread::Fence{thread::Fence::Kind::AsyncProxy});
  }
}

}  // namespace pavo::lowering
