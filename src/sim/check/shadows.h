// Shadow values: what the checks know about an element, beside its bits.
//
// A shadow is a node of a graph that only grows. Its fields are worked out at once. The terms of
// its sums are not: it points at its operands, and `terms.h` walks them if an `ensures` asks. So
//
//   total * rescale + pv.sum(weights)    is    Merge(Scale(total, rescale), Merge(w0, w1, ...))
//
// The rules are those of the table in docs/language.md.
#pragma once

#include <map>
#include <span>
#include <unordered_map>

#include "sim/check/consumption.h"
#include "sim/check/fields.h"
#include "sim/run.h"

namespace pavo::sim {

using Shadow = uint32_t;
using Over = Promise::Over;

struct Node {
  enum class Kind : uint8_t {
    // Garbage.
    Unassigned,  ///< A register that nothing has written.
    NotANumber,  ///< Made by `op` from `a` and `b`.
    Unwritten,   ///< Read by `op` from shared memory: `a` is the address, `b` a `Staleness`.
    Undefined,   ///< As Element, but tagged as garbage or of an output not yet written.

    Constant,  ///< `a` holds the bits of a float.

    Element,  ///< Read by `op` from a tensor: see `Shadows::Source`.
    Derived,  ///< Any other function of `a` and `b`, which may both be `Shadows::zero`.
    // Open sums, maxima and minima, whose terms a further merge takes over.
    Merge,     ///< The terms of `a` and of `b`.
    Scale,     ///< The terms of `a`, multiplied or divided by `b`.
    Products,  ///< The terms of `a`, and the products of the lines `b` and `c`.
  };
  Kind kind = Kind::Unassigned;
  Over over : 2;
  bool has_sums : 1;  ///< It is open, or something that it was computed from is.
  bool positive : 1;
  uint16_t spans = 0;  ///< See `Shadows::spanned`.
  TagId tag = no_fields;
  OpId op = absent;
  uint32_t a = 0;
  uint32_t b = 0;
  uint32_t c = 0;

  bool is_garbage() const { return kind < Kind::Constant; }
  bool is_constant() const { return kind == Kind::Constant; }
  bool is_open() const { return kind >= Kind::Merge; }
  bool is_open(Over wanted) const { return is_open() && over == wanted; }
  float constant() const { return std::bit_cast<float>(a); }
};

/// Why shared memory counts as unwritten.
enum class Staleness : uint8_t { Never, EarlierItem, EarlierSlot };

class Shadows {
 public:
  static constexpr Shadow unassigned = 0;
  static constexpr Shadow zero = 1;
  static constexpr Shadow scalar = 2;  ///< Finite, with no fields and no known value.
  static constexpr Shadow positive_scalar = 3;

  explicit Shadows(const Run& run);

  TagTable tags;

  /// The reference lasts until the next shadow is made.
  const Node& operator[](Shadow shadow) const { return nodes_[shadow]; }
  size_t size() const { return nodes_.size(); }
  const Consumption& consumption(OpId op) const { return consumption_[op + 1]; }
  /// The fields that an open node is a sum over: those that its merges consumed or mixed.
  FieldMask spanned(const Node& node) const { return span_masks_[node.spans]; }
  /// Whether merging this adds no term.
  bool is_identity(Shadow shadow, Over over) const;

  struct Source {
    int tensor = 0;
    int64_t offset = 0;
    int allocation = absent;  ///< Where an asynchronous copy put it.
    bool operator==(const Source&) const = default;
  };
  static Source source(const Node& node);

  Shadow constant(float value);
  /// `kind` is Element or Undefined.
  Shadow element(Node::Kind kind, TagId tag, OpId op, const Source& source);
  Shadow unwritten(OpId op, int64_t address, Staleness staleness);

  /// Any function but Convert and Select. One of a single operand takes `zero` for `b`.
  Shadow apply(Function function, Shadow a, Shadow b, DType operand_type, OpId op);
  Shadow merge(Over over, Shadow a, Shadow b, OpId op);
  Shadow multiply(Shadow a, Shadow b, OpId op);

  /// Keeps a row or column of a matrix product's factor, for `products`.
  uint32_t keep_line(std::span<const Shadow> elements);
  std::span<const Shadow> line(uint32_t line) const { return {&lines_[line + 1], lines_[line]}; }
  Shadow products(Shadow accumulator, uint32_t left, uint32_t right, TagId tag, OpId op);

  /// One stop on a value's way through an author's buffer.
  struct Hop {
    Shadow shadow = 0;
    Shadow previous = 0;
    OpId op = absent;
    uint32_t address = 0;
    bool stored = false;
  };
  /// An equal shadow that remembers the hop.
  Shadow moved(Shadow shadow, OpId op, int64_t address, bool stored);
  /// The hop that made this shadow, or null.
  const Hop* hop(Shadow shadow) const;

 private:
  Shadow add(const Node& node);
  uint16_t intern_spans(FieldMask fields);
  Shadow not_a_number(Shadow a, Shadow b, OpId op);
  Shadow fold(float value, Shadow a, Shadow b, OpId op);
  Shadow derive(Shadow a, Shadow b, OpId op, bool positive);
  Shadow scale(Shadow sum, Shadow factor, OpId op);
  Shadow divide(Shadow a, Shadow b, OpId op);
  Shadow unary(Function function, Shadow a, OpId op);
  bool is_infinite(Shadow shadow) const;

  std::vector<Node> nodes_;
  std::vector<Consumption> consumption_;
  std::vector<FieldMask> span_masks_;
  std::unordered_map<uint32_t, Shadow> constants_;
  std::vector<Shadow> lines_;  ///< Each is its length, then its elements.
  std::vector<Hop> hops_;
};

}  // namespace pavo::sim
