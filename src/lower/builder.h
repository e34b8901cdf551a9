// Writes thread IR: registers, nested blocks, and the instructions that compute an Expr.
//
// The lowering does its index arithmetic on Exprs, where it simplifies, and asks for a register
// only at the end. Each Expr is computed once, in the outermost block that has its variables, and
// in 32 bits exactly when its range fits.
#pragma once

#include <array>
#include <functional>
#include <map>

#include "ir/thread.h"

namespace pavo::lowering {

using thread::Reg;
using thread::Regs;
using tile::absent;

/// I32 if the range fits, else I64.
DType width_for(Interval range);

class Builder {
 public:
  using Body = std::function<void()>;

  explicit Builder(thread::Program& program);

  Regs allocate(DType dtype, int64_t count);
  Reg allocate(DType dtype) { return allocate(dtype, 1)[0]; }
  Reg literal(DType dtype, int64_t bits);
  /// `value` as a literal of any type.
  Reg number(DType dtype, double value);
  DType dtype(Reg reg) const { return program_.registers[reg].dtype; }

  /// The tile operation that new instructions are attributed to.
  tile::OpId origin = absent;
  void emit(thread::Action action);
  Regs map(Function function, DType result, std::vector<Regs> operands);
  /// Between any two types; a register that has the type already is kept.
  Regs convert(const Regs& sources, DType to);
  Regs copy(const Regs& sources);
  Reg special(thread::Special::Kind kind);

  /// The instructions that `body` emits. No computation is hoisted out of a sealed block.
  thread::Block block(const Body& body, bool sealed = false);
  void when(const Expr& condition, const Body& body, bool sealed = false);
  /// Leaves no trace in what is emitted outside, down to the order of terms in a sum.
  void ghost(const Body& body);
  /// Runs `body` as if only the blocks up to `depth` were open, so it emits ahead of the others.
  void at_depth(int depth, const Body& body);
  /// How many blocks are open.
  int depth() const { return static_cast<int>(scopes_.size()) - 1; }
  thread::Block finish();

  /// A variable for an integer or bool register that no longer changes within the block at `depth`.
  Expr variable(Reg reg, Interval range, int depth);
  Expr variable(Reg reg, Interval range) { return variable(reg, range, depth()); }
  /// As `variable`, for a register known to be a multiple of `divisor`.
  Expr multiple(Reg reg, Interval range, int64_t divisor);
  /// A variable for `expr`, whose range the caller knows better than the simplifier.
  Expr narrowed(const Expr& expr, Interval range);

  /// `expr` in a register of type Bool, I32 or I64. A narrower type than it needs wraps.
  Reg compute(const Expr& expr, DType dtype) { return place(expr, dtype).reg; }
  Reg compute(const Expr& expr) { return compute(expr, width_for(expr.range())); }
  Regs compute_all(const Exprs& expressions);
  /// Absent if the condition is always true.
  Reg predicate(const Expr& condition);
  thread::Address address(tile::Space space, int tensor, const Expr& bytes);
  thread::Address shared(const Expr& bytes) { return address(tile::Space::Shared, absent, bytes); }

 private:
  struct Placed {
    Reg reg = absent;
    int depth = 0;
  };
  struct Scope {
    thread::Block block;
    int floor = 0;  ///< The outermost depth to which computations may be hoisted.
    std::array<ExprMap<Placed>, 3> computed;  ///< As Bool, I32 and I64.
    std::map<Reg, Expr> variables;
  };

  Placed place(const Expr& expr, DType dtype);
  Placed place_natural(const Expr& expr);
  Placed place_sum(const Expr& sum);
  Placed place_comparison(const Expr& condition, bool negated);
  Placed place_division(const Expr& expr);
  Placed fold(Function function, const Exprs& operands, DType dtype);
  Placed apply(Function function, DType result, const std::vector<Placed>& operands,
               bool non_negative = false);
  void remember(const Expr& expr, Placed placed);

  thread::Program& program_;
  std::vector<Scope> scopes_;
  std::map<std::pair<DType, int64_t>, Reg> literals_;
  ExprMap<Placed> bindings_;
  bool in_ghost_ = false;
  std::array<int, 2> names_used_{};  ///< Outside and inside ghosts.
};

}  // namespace pavo::lowering
