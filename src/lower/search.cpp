// The search of `pv.offsets`. Each thread bisects by itself, from the highest bit of the answer
// down.
#include "ir/offsets.h"
#include "lower/arguments.h"
#include "lower/operations.h"
#include "lower/values.h"

namespace pavo::lowering {
namespace {

constexpr int most_bits = 31;

/// How many bits the numbers below `count` need.
Expr bits_below(Context& context, const Expr& count) {
  Expr bits = 0;
  for (int bit = 0; bit < most_bits; ++bit) bits = bits + (count > int64_t{1} << bit);
  // A ghost must add no argument.
  return context.needs.of_op[context.builder.origin] == Need::Real
             ? pass_integer(context, bits, {0, most_bits})
             : substitute(bits, context.parameters);
}

}  // namespace

Interval range_of_elements(const Context& context, const tile::Memory& memory) {
  const Contract& contract = context.kernel.contract;
  const Offsets* offsets = memory.space == Space::Global
                               ? offsets_named(contract, contract.tensors[memory.index].name)
                               : nullptr;
  if (offsets == nullptr) return {};
  return {0, substitute(offsets->total, context.parameters).range().high};
}

void lower_action(Context& context, const tile::Search& search) {
  Builder& builder = context.builder;
  const Contract& contract = context.kernel.contract;
  const TensorParameter& tensor = contract.tensors[search.tensor];
  const Expr sequences = sequence_count(contract, *offsets_named(contract, tensor.name));
  const Expr count = substitute(sequences, context.parameters);
  const Expr position = integer(context, search.position);
  const Interval range{0, std::max<int64_t>(std::min(count.range().high, largest_dim), 2) - 1};

  const Regs found = builder.copy({builder.compute(0)});
  thread::Loop loop{builder.allocate(DType::I32),
                    builder.compute(bits_below(context, sequences) - 1, DType::I32),
                    builder.compute(-1), builder.compute(-1), true};
  loop.body = builder.block([&] {
    const Expr known = builder.variable(builder.copy(found)[0], range);
    const Expr step = pow2(builder.variable(loop.counter, {0, most_bits - 1}));
    const Expr next = builder.narrowed(min(known + step, count - 1), range);
    const Reg loaded = builder.allocate(tensor.dtype);
    builder.emit(thread::Load{
        {loaded},
        builder.address(Space::Global, search.tensor, next * size_in_bytes(tensor.dtype))});
    const Expr offset =
        builder.variable(loaded, range_of_elements(context, {Space::Global, search.tensor}));
    const Expr better = select(start_of(next, offset, search.size) <= position, next, known);
    builder.emit(thread::Move{found, {builder.compute(better, DType::I32)}});
  });
  builder.emit(std::move(loop));
  bind(context, context.result(), context.layouts.of_value[context.result()], found, range);
}

}  // namespace pavo::lowering
