// The tile IR as data flow sees it: every way of reading or writing memory takes one form.
#pragma once

#include <map>
#include <optional>

#include "verify/data/scope.h"

namespace pavo::prover::data {

/// A tile. Beside the IR's values there are the tiles that an instruction reads straight from
/// memory, and for each carried value, its closed form over the trips made.
using Node = int;

/// The variables for an arbitrary element. They depend only on each axis and its extent, and a unit
/// axis gets 0, so what is said of an operand holds as it stands where the operand broadcasts.
Exprs coordinates(const tile::Shape& shape);

/// The function by which a Map or a product merges terms, if it does.
std::optional<Function> merging_function(const tile::Op& op);

/// `x + pv.shuffle_xor(x, mask)`, or the same with Max or Min, where one bit of `mask` is set: a
/// reduction over that bit of the thread's number. Null for any other operation.
const tile::Shuffle* butterfly(const tile::Kernel& kernel, const tile::Op& op);

/// The index and the mask are over `coordinates(shape)` and the operation's moment.
struct Access {
  tile::OpId op = tile::absent;
  tile::Memory memory;
  tile::Shape shape;
  Exprs index;
  Expr mask = 1;
  /// What a write stores. For a read, what masked elements get; absent means 0.
  Node value = tile::absent;
};

/// The operands of an Mma or a Wgmma.
struct Product {
  Node left = tile::absent;
  Node right = tile::absent;
  Node accumulator = tile::absent;
};

/// An Add, Sub, Max, Min or product through which a loop's carried value runs on its way round.
struct Accumulation {
  tile::OpId loop = tile::absent;
  /// Of a Map: the operands that bring new terms.
  tile::Values addends;
};

/// One level of a tree, `s[i] = s[i] + s[j]`, as a reduction of one read whose index is i where
/// `side` is 0 and j where it is 1. So a whole tree is one family of terms.
struct Pair {
  Node read = tile::absent;
  Expr side;
};

/// A value that a loop carries, by its names outside and inside.
struct Carried {
  tile::OpId loop = tile::absent;
  tile::ValueId initial = tile::absent;
  tile::ValueId argument = tile::absent;
  tile::ValueId yield = tile::absent;
  Node closed_form = tile::absent;
  /// The yield is made from the argument, rather than merely following it.
  bool recurs = false;
  /// Add, Max or Min, if it accumulates.
  std::optional<Function> accumulates;
};

class Graph {
 public:
  explicit Graph(Symbols& symbols);

  const tile::Kernel& kernel() const { return kernel_; }
  const tile::Op& op_of(Node node) const;
  const tile::Shape& shape_of(Node node) const;

  /// Null unless the node is read from memory.
  const Access* read(Node node) const;
  /// In program order. Atomics are not among them.
  const std::vector<Access>& writes() const { return writes_; }
  const std::vector<Access>& atomics() const { return atomics_; }
  /// Null unless the operation is an Mma or a Wgmma.
  const Product* product(tile::OpId op) const;

  /// Null unless the operation is a Map that is a level of a tree.
  const Pair* pair(tile::OpId op) const;
  /// Whether the operation is a Reduce, a Scan, a butterfly or a pair.
  bool is_reduction(tile::OpId op) const;

  /// For a For's carried argument or result, and null for anything else.
  const Carried* carried(Node node) const;
  const std::vector<Accumulation>& accumulations(tile::OpId op) const { return chains_.at(op); }
  /// False for an integer or bool that is worked out from indices and scalars alone.
  bool is_data(tile::ValueId value) const { return is_data_.at(value); }

 private:
  void add_accesses(tile::OpId id);
  Access elements(tile::OpId op, const tile::Elements& elements, const tile::Shape& shape) const;
  Access box(tile::OpId op, const tile::Box& box) const;
  Node add_read(Access access);
  void add_pair(const Access& write);
  void add_loop(tile::OpId id);
  void find_accumulations(Carried& carried);
  void find_data();
  /// The values whose elements become those of `value`. Conditions and indices are not among them.
  tile::Values sources(tile::ValueId value) const;

  Symbols& symbols_;
  const tile::Kernel& kernel_;
  Node next_node_;
  std::map<Node, Access> reads_;
  std::vector<Access> writes_;
  std::vector<Access> atomics_;
  std::map<tile::OpId, Product> products_;
  std::map<tile::OpId, Pair> pairs_;
  std::map<Node, Carried> carried_;
  std::vector<std::vector<Accumulation>> chains_;
  std::vector<bool> is_data_;
};

/// The variables that tell one element of one execution of the access from another, with their
/// bounds, outermost first: item, copy, trips, thread, coordinates.
struct Instances {
  Binders item;
  Binders copy;   ///< Empty if only one copy runs an item.
  Binders trips;  ///< One for each enclosing loop.
  Binders lanes;

  Binders all() const;
};
Instances instances_of(Symbols& symbols, const Access& access);

bool same_memory(const tile::Memory& left, const tile::Memory& right);

}  // namespace pavo::prover::data
