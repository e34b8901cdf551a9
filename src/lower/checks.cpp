#include "lower/checks.h"

#include <algorithm>

#include "base/text.h"
#include "lower/values.h"

namespace pavo::lowering {

void check(Context& context, FindingKind kind, const Expr& holds, std::string_view message,
           const Exprs& values, const Exprs& element) {
  if (holds.is_true()) return;
  Builder& builder = context.builder;
  thread::Print print;
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t gap = message.find("{}");
    print.pieces.emplace_back(message.substr(0, gap));
    message.remove_prefix(gap + 2);
  }
  print.pieces.emplace_back(message);
  builder.ghost([&] {
    print.values = builder.compute_all(values);
    builder.emit(thread::Check{builder.compute(holds, DType::Bool), kind, print,
                               builder.compute_all(element)});
  });
}

void check_bounds(Context& context, const tile::Memory& memory, const Exprs& indices,
                  const Expr& mask) {
  Exprs shape = tile::shape_of(context.kernel, memory);
  const Exprs known = mask.kind() == Expr::Kind::And ? mask.operands() : Exprs{mask};
  Exprs doubtful;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    shape[axis] = substitute(shape[axis], context.parameters);
    for (const Expr& bound : {indices[axis] >= 0, indices[axis] < shape[axis]}) {
      if (std::find(known.begin(), known.end(), bound) == known.end()) doubtful.push_back(bound);
    }
  }
  const Expr in_bounds = all_of(doubtful);
  if (in_bounds.is_true()) return;
  const std::string gaps = join(shape, ", ", [](const Expr&) { return "{}"; });
  const std::string& name = tile::name_of(context.kernel, memory);
  Exprs values = indices;
  values.insert(values.end(), shape.begin(), shape.end());
  check(context, FindingKind::Bounds, implies(mask, in_bounds),
        text("{}[{}] is outside `{}`, whose shape is ({})", name, gaps, name, gaps), values,
        indices);
}

Exprs checked_origin(Context& context, const tile::Box& box) {
  Exprs origin;
  for (const ValueId index : box.origin) origin.push_back(integer(context, index));
  if (box.memory.space == Space::Global) return origin;
  Exprs last = origin;
  for (size_t i = 0; i < box.axes.size(); ++i)
    last[box.axes[i]] = origin[box.axes[i]] + box.shape[i] - 1;
  check_bounds(context, box.memory, origin, 1);
  check_bounds(context, box.memory, last, 1);
  return origin;
}

Expr use_stage(Context& context, const tile::Memory& memory) {
  if (memory.slot == absent) return 0;
  const Slot& slot = context.slots.at(memory.slot);
  const int pipe = context.kernel.buffers[memory.index].pipe;
  context.builder.ghost(
      [&] { context.builder.emit(thread::SlotUse{pipe, slot.sequence, slot.producer}); });
  return slot.stage;
}

}  // namespace pavo::lowering
