// Which of a kernel's numbers are one tile size, so that they can change together.
//
//   for i, j in pv.grid(pv.cdiv(M, 64), pv.cdiv(N, 64)):
//       pv.store(c.tile((i * 64, j * 64), (64, 64)), acc)
//
// has two sizes. The first 64 cuts M into the blocks that `i` counts, so `i * 64` is that size, and
// so are the extent beside it and the first axis of `acc`. Axes join where tiles broadcast,
// multiply or share a variable. A wrong guess gives a kernel that is refuted.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "rewrite/draft.h"

namespace pavo::rewriting {

/// It points into the draft's kernel, which must not be edited by other means while it is used.
class Sizes {
 public:
  using Size = int;
  using Axes = std::vector<Size>;

  explicit Sizes(Draft& draft);

  /// One size for each axis of a tile, view or gather in the grid loop.
  Axes axes_of(const Expression& expression);
  /// Whether a grid or a loop steps by it, and it is written only where it can be changed.
  bool is_tunable(Size size) {
    return classes_[root(size)].steps && !classes_[root(size)].is_frozen;
  }
  bool same(Size first, Size second) { return root(first) == root(second); }
  int64_t value(Size size) { return classes_[root(size)].value; }
  /// The shape of an expression, in the kernel's own constants where it has them.
  Expression shape_of(const Expression& expression);

  /// Makes the size a `pv.Const` with this value, called `name` unless it has a name of its own.
  void set(Size size, int64_t value, const std::string& name);

 private:
  struct Class {
    Size parent = 0;
    int64_t value = 0;
    bool steps = false;
    bool cuts_grid = false;
    bool is_frozen = false;
    bool is_joined = false;
  };

  Size make(int64_t value);
  Size root(Size size);
  void join(Size first, Size second);
  Axes broadcast(Axes first, const Axes& second);

  /// Of a constant that is written here.
  Size written(Expression& number);
  Axes written_shape(Expression& shape);
  /// The sizes that a scalar is a multiple of, in elements; and those whose blocks it counts.
  std::vector<Size> strides_in(Expression& scalar);
  std::vector<Size> blocks_in(Expression& scalar);
  void count_blocks(const std::string& variable, const std::vector<Expression*>& bounds);

  void visit(Block& block);
  void visit_loop(Statement& loop);
  void assign(const Expression& target, Expression& value);
  Axes infer(Expression& expression);
  Axes infer_call(Expression& call);
  Axes infer_subscript(Expression& subscript);
  void join_namesakes();
  void freeze_what_reaches_values();

  Draft& draft_;
  std::vector<Class> classes_;
  std::map<Expression*, Size> occurrences_;
  std::map<const Expression*, Axes> axes_;
  std::map<std::string, Axes> variables_;
  std::map<std::string, std::vector<Size>> strides_;
  std::map<std::string, std::vector<Size>> blocks_;
  std::set<const Expression*> counted_;  ///< Uses of a block's number that only find its place.
  std::vector<Size> reduced_;
};

}  // namespace pavo::rewriting
