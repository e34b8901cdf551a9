// Operations across threads: shuffles, reductions and scans.
#include <bit>
#include <limits>
#include <numeric>

#include "lower/layout_choices.h"
#include "lower/operations.h"
#include "lower/values.h"

namespace pavo::lowering {
namespace {

Reg identity(Builder& builder, Function function, DType dtype) {
  if (function == Function::Add) return builder.number(dtype, 0);
  const int sign = function == Function::Max ? -1 : 1;
  if (is_float(dtype)) return builder.number(dtype, sign * std::numeric_limits<double>::infinity());
  using Limits = std::numeric_limits<int64_t>;
  return builder.literal(dtype, sign < 0 ? Limits::min() : Limits::max());
}

/// The operand in its own layout, with the identity for padding along the axis.
Held prepare(Context& context, Function function, ValueId operand, int axis) {
  const tile::Shape& shape = context.shape(operand);
  Layout layout = context.layouts.of_value[operand];
  if (layout.axes.empty()) layout = plain_layout(shape, context.crew.team.threads);
  const Points points = points_of(context, layout);
  const DType dtype = storage_type(context.kernel.value(operand).dtype);
  Exprs real;
  for (const Point& point : points) real.push_back(point[axis] < shape[axis]);
  const Regs regs = context.builder.convert(fetch(context, operand, points), dtype);
  return {layout, masked(context, regs, real, identity(context.builder, function, dtype))};
}

/// Combines lists of registers elementwise, as a tree: a chain would leave the pipelines idle.
Regs combine(Builder& builder, Function function, std::vector<Regs> parts) {
  while (parts.size() > 1) {
    const size_t pairs = parts.size() / 2;
    const size_t width = parts[0].size();
    std::vector<Regs> sides(2);
    for (size_t i = 0; i < 2 * pairs; ++i)
      sides[i % 2].insert(sides[i % 2].end(), parts[i].begin(), parts[i].end());
    const Regs results = builder.map(function, builder.dtype(parts[0][0]), sides);
    std::vector<Regs> next(pairs);
    for (size_t i = 0; i < results.size(); ++i) next[i / width].push_back(results[i]);
    if (parts.size() % 2 != 0) next.push_back(parts.back());
    parts = std::move(next);
  }
  return parts[0];
}

/// Combines the registers of each thread along the axis, leaving one for each register of `rest`.
Regs within_threads(Builder& builder, Function function, const Held& tile, int axis,
                    const Layout& rest) {
  std::map<std::vector<int64_t>, size_t> position;
  for (int64_t reg = 0; reg < rest.registers(); ++reg)
    position[rest.coordinates(int64_t{0}, reg)] = reg;
  std::map<int64_t, Regs> slices;
  for (size_t reg = 0; reg < tile.regs.size(); ++reg) {
    std::vector<int64_t> coordinates =
        tile.layout.coordinates(int64_t{0}, static_cast<int64_t>(reg));
    Regs& slice = slices[coordinates[axis]];
    slice.resize(position.size());
    coordinates.erase(coordinates.begin() + axis);
    slice[position.at(coordinates)] = tile.regs[reg];
  }
  std::vector<Regs> parts;
  for (auto& [coordinate, slice] : slices) parts.push_back(std::move(slice));
  return combine(builder, function, std::move(parts));
}

bool starts_within_warp(const Context& context, const Digit& digit) {
  return digit.source == Digit::Source::Thread && digit.stride < context.program.lanes &&
         digit.radix % 2 == 0 && std::has_single_bit<uint64_t>(digit.stride);
}

/// A scan, one digit of its axis at a time. The elements that differ only in the lowest digit are a
/// run, and the runs' totals are a shorter tile, which is scanned in the same way.
class Scanner {
 public:
  Scanner(Context& context, const tile::Scan& scan)
      : context_(context), function_(scan.function), axis_(scan.axis) {}

  /// For each register, the elements before it combined. Empty if the axis has one element.
  Regs all_before(const Held& tile) {
    if (tile.layout.axes[axis_].empty()) return {};
    Layout runs = tile.layout;
    std::vector<Digit>& digits = runs.axes[axis_];
    Digit digit = digits[0];
    if (starts_within_warp(context_, digit) && digit.radix > 2) {
      digits[0] = thread_digit(digit.radix / 2, digit.stride * 2);
      digit.radix = 2;
    } else {
      digits.erase(digits.begin());
    }
    std::vector<int> all(runs.axes.size());
    std::iota(all.begin(), all.end(), 0);
    runs = runs.select_axes(all);
    return digit.source == Digit::Source::Register ? along_registers(tile, runs, digit)
                                                   : along_threads(tile, runs, digit);
  }

 private:
  /// An empty list stands for the identity.
  Regs both(const Regs& first, const Regs& second) {
    if (first.empty() || second.empty()) return first.empty() ? second : first;
    return combine(context_.builder, function_, {first, second});
  }

  Regs nothing(const Held& tile, size_t registers) {
    Builder& builder = context_.builder;
    return Regs(registers, identity(builder, function_, builder.dtype(tile.regs[0])));
  }

  Regs along_registers(const Held& tile, const Layout& runs, const Digit& digit) {
    std::vector<Regs> members(digit.radix);
    const auto member_of = [&](size_t reg) { return reg / digit.stride % digit.radix; };
    for (size_t reg = 0; reg < tile.regs.size(); ++reg)
      members[member_of(reg)].push_back(tile.regs[reg]);
    const Regs totals = combine(context_.builder, function_, members);
    std::vector<Regs> before = {all_before({runs, totals})};
    for (int64_t member = 1; member < digit.radix; ++member)
      before.push_back(both(before.back(), members[member - 1]));
    if (before[0].empty()) before[0] = nothing(tile, totals.size());
    Regs result;
    std::vector<size_t> taken(digit.radix);
    for (size_t reg = 0; reg < tile.regs.size(); ++reg)
      result.push_back(before[member_of(reg)][taken[member_of(reg)]++]);
    return result;
  }

  Regs along_threads(const Held& tile, const Layout& runs, const Digit& digit) {
    Builder& builder = context_.builder;
    const size_t registers = tile.regs.size();
    std::vector<Regs> members(digit.radix);
    if (starts_within_warp(context_, digit)) {
      // The other member, which is the first wherever that matters, and this one.
      members = {builder.allocate(builder.dtype(tile.regs[0]), std::ssize(tile.regs)), tile.regs};
      builder.emit(thread::Shuffle{members[0], tile.regs, static_cast<int>(digit.stride)});
    } else {
      tile::Shape shape;
      for (int axis = 0; axis < std::ssize(runs.axes); ++axis)
        shape.push_back(tile.layout.span(axis));
      Points wanted;
      for (int64_t member = 0; member < digit.radix; ++member) {
        for (Point& point : points_of(context_, runs)) {
          point[axis_] = point[axis_] * digit.radix + member;
          wanted.push_back(point);
        }
      }
      const Regs all = fetch(context_, tile, shape, wanted);
      for (size_t i = 0; i < all.size(); ++i) members[i / registers].push_back(all[i]);
    }
    Regs before = all_before({runs, combine(builder, function_, members)});
    const Expr own = context_.crew.thread / digit.stride % digit.radix;
    for (int64_t member = 0; member + 1 < digit.radix; ++member) {
      before = both(before, masked(context_, members[member], Exprs(registers, member < own),
                                   nothing(tile, 1)[0]));
    }
    return before;
  }

  Context& context_;
  Function function_;
  int axis_;
};

}  // namespace

void lower_action(Context& context, const tile::Shuffle& shuffle) {
  Builder& builder = context.builder;
  const Regs sources = fetch(context, shuffle.operand, {{}});
  const Regs results = builder.allocate(builder.dtype(sources[0]), 1);
  builder.emit(thread::Shuffle{results, sources, shuffle.mask});
  bind(context, context.result(), {}, results);
}

void lower_action(Context& context, const tile::Reduce& reduce) {
  Builder& builder = context.builder;
  const Held tile = prepare(context, reduce.function, reduce.operand, reduce.axis);
  std::vector<int> kept(tile.layout.axes.size());
  std::iota(kept.begin(), kept.end(), 0);
  kept.erase(kept.begin() + reduce.axis);
  const Layout rest = tile.layout.select_axes(kept);
  Regs partial = within_threads(builder, reduce.function, tile, reduce.axis, rest);

  std::vector<Digit> across_warps;
  for (Digit digit : tile.layout.axes[reduce.axis]) {
    if (digit.source != Digit::Source::Thread) continue;
    for (; starts_within_warp(context, digit); digit.stride *= 2, digit.radix /= 2) {
      const Regs others =
          builder.allocate(builder.dtype(partial[0]), static_cast<int64_t>(partial.size()));
      builder.emit(thread::Shuffle{others, partial, static_cast<int>(digit.stride)});
      partial = combine(builder, reduce.function, {partial, others});
    }
    if (digit.radix > 1) across_warps.push_back(digit);
  }

  if (!across_warps.empty()) {
    // The warps' results are a tile with one more axis, all of which every thread reads.
    Held partials{rest, partial};
    partials.layout.axes.push_back(across_warps);
    tile::Shape shape = context.shape(context.result());
    const int64_t warps = shape.emplace_back(partials.layout.span(static_cast<int>(kept.size())));
    Points wanted;
    for (const Point& point : points_of(context, rest)) {
      for (int64_t warp = 0; warp < warps; ++warp) wanted.emplace_back(point).emplace_back(warp);
    }
    const Regs all = fetch(context, partials, shape, wanted);
    std::vector<Regs> parts(warps);
    for (size_t i = 0; i < all.size(); ++i) parts[i % warps].push_back(all[i]);
    partial = combine(builder, reduce.function, std::move(parts));
  }
  bind(context, context.result(), rest, partial);
}

void lower_action(Context& context, const tile::Scan& scan) {
  const Held tile = prepare(context, scan.function, scan.operand, scan.axis);
  const Regs before = Scanner(context, scan).all_before(tile);
  bind(context, context.result(), tile.layout,
       before.empty() ? tile.regs : combine(context.builder, scan.function, {before, tile.regs}));
}

}  // namespace pavo::lowering
