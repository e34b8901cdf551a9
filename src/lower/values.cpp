#include "lower/values.h"

#include <algorithm>
#include <unordered_map>

#include "lower/scratch.h"

namespace pavo::lowering {
namespace {

struct PointHash {
  size_t operator()(const Point& point) const {
    size_t hash = 0;
    for (const Expr& coordinate : point) hash = hash * 31 + coordinate.hash();
    return hash;
  }
};

/// The registers of `tile` that are at `points` in every thread, if there are such.
std::optional<Regs> rename(const Context& context, const Held& tile, const Points& points) {
  std::unordered_map<Point, Reg, PointHash> at;
  const Points own = points_of(context, tile.layout);
  for (size_t i = 0; i < own.size(); ++i) at.emplace(own[i], tile.regs[i]);
  Regs regs;
  for (const Point& point : points) {
    const auto found = at.find(point);
    if (found == at.end()) return std::nullopt;
    regs.push_back(found->second);
  }
  return regs;
}

/// Whether a value is a wgmma's result, perhaps handed on by loops and conditions.
bool comes_from_wgmma(const tile::Kernel& kernel, ValueId value, std::vector<bool>& seen) {
  if (seen[value]) return false;
  seen[value] = true;
  const tile::Op& op = kernel.definer(value);
  const auto* loop = op.as<tile::For>();
  if (loop == nullptr && op.as<tile::If>() == nullptr) return op.as<tile::Wgmma>() != nullptr;
  for (size_t i = 0; i < op.results.size(); ++i) {
    if (op.results[i] != value && (loop == nullptr || op.regions[0].arguments[i + 1] != value))
      continue;
    if (loop != nullptr && comes_from_wgmma(kernel, loop->initial[i], seen)) return true;
    for (const tile::Region& region : op.regions) {
      if (comes_from_wgmma(kernel, region.yields[i], seen)) return true;
    }
  }
  return false;
}

void see_through_rearrangements(const Context& context, Request& request) {
  while (!context.held.contains(request.value)) {
    const auto* rearrange = context.kernel.definer(request.value).as<tile::Rearrange>();
    if (rearrange == nullptr) return;
    for (Point& point : request.points) point = tile::operand_coordinates(*rearrange, point);
    request.value = rearrange->operand;
  }
}

/// For a value that is not held: a constant or a formula.
Regs evaluate_at(Context& context, const Request& request) {
  Builder& builder = context.builder;
  const DType dtype = context.kernel.value(request.value).dtype;
  if (is_float(dtype)) {
    const auto* constant = context.kernel.definer(request.value).as<tile::Constant>();
    expect(constant != nullptr, "a float value is held or constant");
    return Regs(request.points.size(), builder.number(dtype, constant->real));
  }
  const Exprs elements = integers(context, request.value, request.points);
  DType storage = storage_type(dtype, {0, 0});
  for (const Expr& element : elements) {
    if (dtype == DType::Index && width_for(element.range()) == DType::I64) storage = DType::I64;
  }
  Regs regs;
  for (const Expr& element : elements) {
    regs.push_back(builder.compute(element, storage == DType::U8 ? DType::I32 : storage));
  }
  return builder.convert(regs, storage);
}

/// A value's form with its dims and scalars filled in. Leaves that are tiles remain.
Expr specialised_form(const Context& context, ValueId value) {
  return rewrite(context.forms.form(value), [&](const Expr& node) {
    if (node.kind() == Expr::Kind::Variable) {
      const auto found = context.parameters.find(node);
      return found == context.parameters.end() ? node : found->second;
    }
    if (node.kind() != Expr::Kind::Apply) return node;
    const ValueId leaf = Forms::value_of(node);
    if (node.operands().empty()) return context.scalars.at(leaf);
    return Expr::apply(node.name(), node.operands(), context.held.at(leaf).range);
  });
}

}  // namespace

Points points_of(const Context& context, const Layout& layout) {
  const Point first = layout.coordinates(context.crew.thread, 0);
  Points points;
  for (int64_t reg = 0; reg < layout.registers(); ++reg) {
    const std::vector<int64_t> offsets = layout.coordinates(int64_t{0}, reg);
    Point& point = points.emplace_back();
    for (size_t axis = 0; axis < first.size(); ++axis) point.push_back(first[axis] + offsets[axis]);
  }
  return points;
}

Expr inside(const Point& point, const tile::Shape& shape) {
  Exprs conditions;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (!point[axis].range().within(0, shape[axis] - 1))
      conditions.push_back(between(0, point[axis], shape[axis]));
  }
  return all_of(conditions);
}

Points broadcast_points(const tile::Shape& operand, const tile::Shape& whole,
                        const Points& points) {
  if (operand.empty()) return Points(points.size());
  Points result = points;
  for (size_t axis = 0; axis < whole.size(); ++axis) {
    if (operand[axis] == whole[axis]) continue;
    for (Point& point : result) point[axis] = 0;
  }
  return result;
}

std::vector<Regs> fetch_all(Context& context, std::vector<Request> requests) {
  std::vector<Regs> results(requests.size());
  std::vector<Exchange> exchanges;
  std::vector<size_t> exchanged;
  for (size_t i = 0; i < requests.size(); ++i) {
    Request& request = requests[i];
    see_through_rearrangements(context, request);
    const auto held = context.held.find(request.value);
    if (held == context.held.end()) {
      results[i] = evaluate_at(context, request);
      continue;
    }
    std::optional<Regs> renamed = rename(context, held->second, request.points);
    std::vector<bool> seen(context.kernel.values.size());
    const bool asynchronous = comes_from_wgmma(context.kernel, request.value, seen);
    if (asynchronous && !(request.in_flight && renamed))
      context.builder.emit(thread::Pin{held->second.regs});
    if (renamed) {
      results[i] = std::move(*renamed);
      continue;
    }
    Exchange exchange{held->second, context.shape(request.value), std::move(request.points)};
    const std::vector<int>& loops = context.loop_depths;
    const auto invariant_in = std::lower_bound(loops.begin(), loops.end(), held->second.depth);
    if (invariant_in != loops.end() && !asynchronous) {
      context.builder.at_depth(*invariant_in,
                               [&] { results[i] = run_exchanges(context, {exchange})[0]; });
    } else {
      exchanges.push_back(std::move(exchange));
      exchanged.push_back(i);
    }
  }
  std::vector<Regs> received = run_exchanges(context, exchanges);
  for (size_t i = 0; i < exchanged.size(); ++i) results[exchanged[i]] = std::move(received[i]);
  return results;
}

Regs fetch(Context& context, ValueId value, Points points, bool in_flight) {
  return fetch_all(context, {{value, std::move(points), in_flight}})[0];
}

Regs fetch(Context& context, const Held& tile, const tile::Shape& shape, const Points& points) {
  if (auto renamed = rename(context, tile, points)) return *renamed;
  return run_exchanges(context, {{tile, shape, points}})[0];
}

Exprs integers(Context& context, ValueId value, const Points& points) {
  if (value == absent) return Exprs(points.size(), 1);
  const Expr form = specialised_form(context, value);
  const tile::Shape& shape = context.shape(value);
  if (shape.empty()) return Exprs(points.size(), form);

  std::vector<ExprMap<Expr>> replacements(points.size());
  for (int axis = 0; axis < static_cast<int>(shape.size()); ++axis) {
    const Expr variable = Forms::axis(axis);
    for (size_t i = 0; i < points.size(); ++i) {
      replacements[i][variable] = shape[axis] == 1 ? Expr(0) : points[i][axis];
    }
  }
  Exprs leaves = collect(form, Expr::Kind::Apply);
  // In the order of the source, because their order in the form depends on what ghosts there are.
  std::sort(leaves.begin(), leaves.end(), [](const Expr& a, const Expr& b) {
    const auto key = [](const Expr& leaf) {
      std::vector<uint64_t> parts = {static_cast<uint64_t>(Forms::value_of(leaf))};
      for (const Expr& coordinate : leaf.operands()) parts.push_back(coordinate.hash());
      return parts;
    };
    return key(a) < key(b);
  });
  for (const Expr& leaf : leaves) {
    Points wanted(points.size());
    for (size_t i = 0; i < points.size(); ++i) {
      for (const Expr& coordinate : leaf.operands())
        wanted[i].push_back(substitute(coordinate, replacements[i]));
    }
    const Held& held = context.held.at(Forms::value_of(leaf));
    const Regs regs = fetch(context, Forms::value_of(leaf), std::move(wanted));
    const bool renamed = std::find(held.regs.begin(), held.regs.end(), regs[0]) != held.regs.end();
    for (size_t i = 0; i < points.size(); ++i) {
      replacements[i][leaf] = context.builder.variable(
          regs[i], held.range, renamed ? held.depth : context.builder.depth());
    }
  }
  Exprs elements;
  for (const ExprMap<Expr>& at_point : replacements) elements.push_back(substitute(form, at_point));
  return elements;
}

Expr integer(Context& context, ValueId scalar) { return integers(context, scalar, {{}})[0]; }

Regs masked(Context& context, Regs regs, const Exprs& conditions, Reg fill) {
  Builder& builder = context.builder;
  std::vector<size_t> doubtful;
  Regs tests;
  Regs kept;
  for (size_t i = 0; i < regs.size(); ++i) {
    if (conditions[i].is_false()) regs[i] = fill;
    if (conditions[i].is_constant()) continue;
    doubtful.push_back(i);
    tests.push_back(builder.compute(conditions[i], DType::Bool));
    kept.push_back(regs[i]);
  }
  const Regs chosen =
      builder.map(Function::Select, builder.dtype(fill), {tests, kept, Regs(kept.size(), fill)});
  for (size_t i = 0; i < doubtful.size(); ++i) regs[doubtful[i]] = chosen[i];
  return regs;
}

Interval range_of_value(Context& context, ValueId value) {
  return specialised_form(context, value).range();
}

DType storage_type(DType dtype, Interval range) {
  return dtype == DType::Index ? width_for(range) : dtype;
}

void bind(Context& context, ValueId value, Layout layout, Regs regs, Interval range) {
  Builder& builder = context.builder;
  const Interval most = range_of(builder.dtype(regs[0]));
  range = {std::max(range.low, most.low), std::min(range.high, most.high)};
  const tile::Value& type = context.kernel.value(value);
  if (type.shape.empty() && !is_float(type.dtype) && !context.forms.has_formula(value)) {
    context.scalars[value] = builder.variable(regs[0], range);
  }
  context.held[value] = {std::move(layout), std::move(regs), range, builder.depth()};
}

void bind_scalar(Context& context, ValueId value, const Expr& expr) {
  context.scalars[value] = expr;
}

}  // namespace pavo::lowering
