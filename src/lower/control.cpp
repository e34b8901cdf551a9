// Walks the operations, and lowers loops and conditions.
#include <algorithm>
#include <numeric>

#include "lower/operations.h"
#include "lower/values.h"

namespace pavo::lowering {
namespace {

/// The registers in which values meet after a condition or around a loop.
class Merge {
 public:
  Merge(Context& context, const tile::Values& results) : context_(context), results_(results) {
    for (const ValueId result : results) {
      regs_.push_back(context.builder.allocate(storage_type(context.kernel.value(result).dtype),
                                               layout(result).registers()));
    }
  }

  void receive(const tile::Values& values) const {
    thread::Move move;
    for (size_t i = 0; i < values.size(); ++i) {
      Builder& builder = context_.builder;
      const Regs fetched =
          fetch(context_, values[i], points_of(context_, layout(results_[i])), true);
      const Regs sources = builder.convert(fetched, builder.dtype(regs_[i][0]));
      move.results.insert(move.results.end(), regs_[i].begin(), regs_[i].end());
      move.sources.insert(move.sources.end(), sources.begin(), sources.end());
    }
    if (!values.empty()) context_.builder.emit(std::move(move));
  }

  /// Makes `value` the name of the i-th merged value, a multiple of `divisor` if an Index scalar.
  void name(size_t i, ValueId value, int64_t divisor) const {
    bind(context_, value, layout(results_[i]), regs_[i]);
    if (divisor > 1)
      bind_scalar(context_, value, context_.builder.multiple(regs_[i][0], {}, divisor));
  }

 private:
  const Layout& layout(ValueId result) const { return context_.layouts.of_value[result]; }

  Context& context_;
  const tile::Values& results_;
  std::vector<Regs> regs_;
};

void lower_region(Context& context, const tile::Region& region) {
  for (const OpId op : region.ops) lower_op(context, op);
}

bool is_index_scalar(const Context& context, ValueId value) {
  return context.kernel.value(value).dtype == DType::Index && context.shape(value).empty();
}

/// What a carried value is always a multiple of, such as 64 for `k = 0` and `k += 64`.
int64_t carried_divisor(Context& context, ValueId initial, ValueId argument, ValueId yield) {
  if (!is_index_scalar(context, argument)) return 1;
  return std::gcd(known_divisor(integer(context, initial)),
                  known_divisor(context.forms.form(yield) - context.forms.form(argument)));
}

/// In the language, assigning to a variable overwrites its registers, which a wgmma may still be
/// reading. The new value gets fresh ones, so the simulator is shown the overwrite by a ghost.
void mark_overwritten_factors(Context& context) {
  if (!context.op().regions.empty()) return;
  for (const ValueId result : context.op().results) {
    const auto [first, last] = context.crew.factors.equal_range(context.kernel.value(result).name);
    for (auto at = first; at != last; ++at) {
      context.builder.ghost(
          [&] { context.builder.emit(thread::Map{Function::Convert, at->second, {at->second}}); });
    }
  }
}

}  // namespace

void lower_op(Context& context, OpId id) {
  const Need need = context.needs.of_op[id];
  if (need == Need::None) return;
  Builder& builder = context.builder;
  const OpId outer = std::exchange(builder.origin, id);
  const auto lower = [&] {
    std::visit(
        [&](const auto& action) {
          if constexpr (requires { lower_action(context, action); }) {
            lower_action(context, action);
          } else {
            throw InternalError("this operation has no instructions of its own");
          }
        },
        context.kernel.op(id).action);
  };
  mark_overwritten_factors(context);
  try {
    need == Need::Ghost ? builder.ghost(lower) : lower();
  } catch (const ExprOverflow&) {
    throw UserError(FindingKind::Resource, context.kernel.op(id).span,
                    "an index computed here does not fit in 64 bits", "use smaller constants");
  }
  builder.origin = outer;
}

void lower_action(Context& context, const tile::For& loop) {
  Builder& builder = context.builder;
  const tile::Op& op = context.op();
  const tile::Region& body = op.regions[0];
  const Expr start = integer(context, loop.start);
  const Expr stop = integer(context, loop.stop);
  const Expr step = integer(context, loop.step);
  const bool descending = step.range().high < 0;
  const Interval range = descending ? Interval{(stop + 1).range().low, start.range().high}
                                    : Interval{start.range().low, (stop - 1).range().high};
  // The counter's last value is up to a step beyond the stop.
  const Exprs reached = {start, stop, step, stop + step};
  const bool narrow = std::all_of(reached.begin(), reached.end(),
                                  [](const Expr& x) { return width_for(x.range()) == DType::I32; });
  const DType width = narrow ? DType::I32 : DType::I64;

  const Merge carried(context, op.results);
  carried.receive(loop.initial);
  std::vector<int64_t> divisors;
  for (size_t i = 0; i < op.results.size(); ++i) {
    divisors.push_back(
        carried_divisor(context, loop.initial[i], body.arguments[i + 1], body.yields[i]));
  }
  thread::Loop lowered{builder.allocate(width), builder.compute(start, width),
                       builder.compute(stop, width), builder.compute(step, width), descending};
  context.loop_depths.push_back(builder.depth());
  lowered.body = builder.block([&] {
    bind_scalar(context, body.arguments[0],
                builder.multiple(lowered.counter, range,
                                 std::gcd(known_divisor(start), known_divisor(step))));
    for (size_t i = 0; i < op.results.size(); ++i)
      carried.name(i, body.arguments[i + 1], divisors[i]);
    lower_region(context, body);
    carried.receive(body.yields);
  });
  context.loop_depths.pop_back();
  builder.emit(std::move(lowered));
  for (size_t i = 0; i < op.results.size(); ++i) carried.name(i, op.results[i], divisors[i]);
}

void lower_action(Context& context, const tile::If& branch) {
  Builder& builder = context.builder;
  const tile::Op& op = context.op();
  const Merge merged(context, op.results);
  std::vector<int64_t> divisors(op.results.size(), 0);
  const auto arm = [&](const tile::Region& region) {
    return builder.block([&] {
      lower_region(context, region);
      merged.receive(region.yields);
      for (size_t i = 0; i < divisors.size(); ++i) {
        const ValueId yield = region.yields[i];
        divisors[i] =
            std::gcd(divisors[i],
                     is_index_scalar(context, yield) ? known_divisor(integer(context, yield)) : 1);
      }
    });
  };
  builder.emit(thread::If{builder.compute(integer(context, branch.condition), DType::Bool),
                          arm(op.regions[0]), arm(op.regions[1])});
  for (size_t i = 0; i < op.results.size(); ++i) merged.name(i, op.results[i], divisors[i]);
}

}  // namespace pavo::lowering
