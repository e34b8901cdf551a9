#include "lower/builder.h"

#include <algorithm>

#include "base/text.h"

namespace pavo::lowering {

DType width_for(Interval range) {
  const Interval narrow = range_of(DType::I32);
  return range.within(narrow.low, narrow.high) ? DType::I32 : DType::I64;
}

Builder::Builder(thread::Program& program) : program_(program), scopes_(1) {}

Regs Builder::allocate(DType dtype, int64_t count) {
  expect(dtype != DType::Index, "a register has a width");
  const auto first = static_cast<Reg>(program_.registers.size());
  Regs regs;
  for (int i = 0; i < count; ++i) {
    program_.registers.push_back({dtype, first});
    regs.push_back(first + i);
  }
  return regs;
}

Reg Builder::literal(DType dtype, int64_t bits) {
  if (dtype == DType::I32) bits = static_cast<int32_t>(bits);
  const auto [entry, added] = literals_.try_emplace({dtype, bits});
  if (added) {
    entry->second = allocate(dtype);
    program_.registers[entry->second].literal = bits;
  }
  return entry->second;
}

Reg Builder::number(DType dtype, double value) {
  return literal(dtype, is_float(dtype) ? encode_float(dtype, static_cast<float>(value))
                                        : static_cast<int64_t>(value));
}

void Builder::emit(thread::Action action) {
  scopes_.back().block.push_back({std::move(action), origin});
}

Regs Builder::map(Function function, DType result, std::vector<Regs> operands) {
  Regs results = allocate(result, static_cast<int64_t>(operands[0].size()));
  if (!results.empty()) emit(thread::Map{function, results, std::move(operands)});
  return results;
}

Regs Builder::convert(const Regs& sources, DType to) {
  // Each instruction converts from one type, and the narrow floats only to and from F32.
  const auto is_narrow_float = [](DType type) { return is_float(type) && type != DType::F32; };
  std::map<DType, Regs> by_type;
  std::map<Reg, Reg> converted;
  for (const Reg source : sources) {
    if (dtype(source) != to && converted.emplace(source, absent).second) {
      by_type[dtype(source)].push_back(source);
    }
  }
  for (const auto& [from, regs] : by_type) {
    const bool direct =
        from == DType::F32 || to == DType::F32 || !(is_narrow_float(from) || is_narrow_float(to));
    const Regs results = map(Function::Convert, to, {direct ? regs : convert(regs, DType::F32)});
    for (size_t i = 0; i < regs.size(); ++i) converted[regs[i]] = results[i];
  }
  Regs results;
  for (const Reg source : sources)
    results.push_back(dtype(source) == to ? source : converted[source]);
  return results;
}

Regs Builder::copy(const Regs& sources) {
  Regs results = allocate(dtype(sources[0]), static_cast<int64_t>(sources.size()));
  emit(thread::Move{results, sources});
  return results;
}

Reg Builder::special(thread::Special::Kind kind) {
  const Reg result = allocate(DType::I32);
  emit(thread::Special{kind, result});
  return result;
}

thread::Block Builder::block(const Body& body, bool sealed) {
  const tile::OpId outer_origin = origin;
  const int floor = sealed ? depth() + 1 : scopes_.back().floor;
  scopes_.emplace_back().floor = floor;
  body();
  thread::Block result = std::move(scopes_.back().block);
  scopes_.pop_back();
  origin = outer_origin;
  return result;
}

void Builder::when(const Expr& condition, const Body& body, bool sealed) {
  if (condition.is_false()) return;
  if (condition.is_true() && !sealed) {
    body();
    return;
  }
  const Reg test = compute(condition, DType::Bool);
  emit(thread::If{test, block(body, sealed)});
}

void Builder::ghost(const Body& body) {
  if (in_ghost_) {
    body();
    return;
  }
  in_ghost_ = true;
  thread::Block instructions = block(body, true);
  in_ghost_ = false;
  if (!instructions.empty()) emit(thread::Ghost{std::move(instructions)});
}

void Builder::at_depth(int depth, const Body& body) {
  const auto kept = scopes_.begin() + std::max(depth, scopes_.back().floor) + 1;
  std::vector<Scope> inner(std::make_move_iterator(kept), std::make_move_iterator(scopes_.end()));
  scopes_.erase(kept, scopes_.end());
  body();
  std::move(inner.begin(), inner.end(), std::back_inserter(scopes_));
}

thread::Block Builder::finish() { return std::move(scopes_.front().block); }

Expr Builder::variable(Reg reg, Interval range, int depth) {
  if (const auto& literal = program_.registers[reg].literal) return *literal;
  for (const Scope& scope : scopes_) {
    if (const auto found = scope.variables.find(reg); found != scope.variables.end()) {
      return found->second;
    }
  }
  const Interval held = range_of(dtype(reg));
  range = {std::max(range.low, held.low), std::min(range.high, held.high)};
  // An empty range belongs to code that never runs.
  if (range.low >= range.high) return range.low;
  // Terms are ordered by name, so ghosts must not use up the names of the real code.
  const Expr name =
      Expr::variable(text("{}{}", in_ghost_ ? '?' : '$', names_used_[in_ghost_ ? 1 : 0]++), range);
  bindings_[name] = {reg, depth};
  scopes_[std::max(depth, scopes_.back().floor)].variables[reg] = name;
  return name;
}

Expr Builder::multiple(Reg reg, Interval range, int64_t divisor) {
  divisor = std::min<int64_t>(divisor & -divisor, 1024);
  if (divisor <= 1) return variable(reg, range);
  const Expr whole = variable(reg, range);
  const Interval held = whole.range();
  const Interval quotient{
      held.low == -Interval::infinity ? held.low : ceil_div(held.low, divisor),
      held.high == Interval::infinity ? held.high : floor_div(held.high, divisor)};
  Expr result = narrowed(whole / divisor, quotient) * divisor;
  if (!result.is_constant()) remember(result, {reg, depth()});
  return result;
}

Expr Builder::narrowed(const Expr& expr, Interval range) {
  if (expr.is_constant()) return expr;
  range = {std::max(range.low, expr.range().low), std::min(range.high, expr.range().high)};
  const Placed placed = place(expr, width_for(range));
  // A register has one variable, so the narrower view of it needs a register of its own.
  const Reg own = allocate(dtype(placed.reg));
  const int home = std::max(placed.depth, scopes_.back().floor);
  scopes_[home].block.push_back({thread::Move{{own}, {placed.reg}}, origin});
  return variable(own, range, home);
}

Regs Builder::compute_all(const Exprs& expressions) {
  Regs regs;
  for (const Expr& expr : expressions) regs.push_back(compute(expr));
  return regs;
}

Reg Builder::predicate(const Expr& condition) {
  return condition.is_true() ? absent : compute(condition, DType::Bool);
}

thread::Address Builder::address(tile::Space space, int tensor, const Expr& bytes) {
  constexpr int64_t largest_immediate = (1 << 23) - 1;
  const bool has_constant = bytes.is_constant() || bytes.kind() == Expr::Kind::Sum;
  const bool fits = bytes.value() >= -largest_immediate && bytes.value() <= largest_immediate;
  const int64_t offset = has_constant && fits ? bytes.value() : 0;
  const Expr base = bytes - offset;
  return {space, tensor, space == tile::Space::Shared ? compute(base, DType::I32) : compute(base),
          offset};
}

}  // namespace pavo::lowering
