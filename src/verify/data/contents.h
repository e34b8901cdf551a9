// Describes any tile of a kernel, on demand, by following its data back to the inputs.
#pragma once

#include "verify/data/content.h"
#include "verify/data/memo.h"
#include "verify/data/recurrence.h"
#include "verify/data/writers.h"

namespace pavo::prover::data {

/// The two elements that a product multiplies, for the result's coordinates and one value of `k`.
struct Factors {
  Binder k;
  Assignment left;
  Assignment right;
};

/// The operand's element that a reduction takes in, for the result's coordinates and one `k`.
struct Reduction {
  Function function = Function::Add;
  Node operand = tile::absent;
  Binder k;
  Assignment element;
};

/// Every method may throw Unsupported.
class Contents {
 public:
  Contents(Session& session, const Graph& graph)
      : session_(session), anywhere_(session), graph_(graph), memo_(graph) {}

  Session& session() const { return session_; }
  const Graph& graph() const { return graph_; }
  /// Only the contract is assumed.
  const Scope& anywhere() const { return anywhere_; }
  /// The operation runs.
  Scope scope(tile::OpId op) const { return anywhere_.given(session_.symbols().reached(op)); }

  /// The element at `coordinates(shape)`, at any moment at which the node exists.
  Content of(Node node);
  /// What an element of a tensor holds when the kernel starts.
  Content input(int tensor, const Exprs& index) const;
  /// Where a Bool operand of `user` is true.
  Expr truth(tile::OpId user, tile::ValueId condition);

  /// Whether the operation is a Map that takes one step of a reduction: along a loop, through
  /// memory, or across a warp.
  bool accumulates(tile::OpId op);
  /// The fields that a reduction, a product or an accumulating Map consumes.
  const FieldSet& consumed(tile::OpId op);

  // The parts of a description that the analysis of sums also needs.

  const Writers& writers(Node read);
  /// Whether a read that has been described depends on its own earlier executions.
  bool is_cyclic(Node read) const { return cyclic_.contains(read); }
  const Loop& loop(tile::OpId op);
  /// Every variable on which one execution of the operation may depend.
  Exprs moment(tile::OpId op) const;
  /// The variables on which a carried value depends.
  Exprs parameters(const Carried& carried) const;
  const Factors& factors(tile::OpId op);
  /// One term of an Mma or a Wgmma.
  Content term(tile::OpId op);
  const Reduction& reduction(tile::OpId op);
  /// Takes what is said of the operand of a Rearrange or a Shuffle to its result.
  Assignment rearranged(tile::OpId op) const;

 private:
  Content describe(Node node);
  Content describe_value(tile::ValueId value);
  Content describe_map(tile::OpId id, const tile::Map& map);
  Content describe_convert(tile::OpId id, tile::ValueId operand);
  /// Where a float divisor is an integer that has been converted, and is 0.
  Expr is_zero_count(tile::OpId user, tile::ValueId divisor) const;
  Content describe_reduction(tile::OpId id);
  Content describe_product(tile::OpId id);
  Content describe_carried(const Carried& carried);
  Content describe_read(Node node, const Access& read);
  /// What to do about a write whose value comes from an earlier execution of the same read.
  enum class Cycles : uint8_t { Follow, Skip };
  Content describe_memory(Node node, const Access& read, Cycles cycles);
  void require_untagged_atomics(const Access& read, Content& content);
  /// Whether the operand is a partial result of the same reduction, from memory or another thread.
  bool is_partial_result(tile::OpId op, tile::ValueId operand);
  FieldSet consumed_by_map(tile::OpId op, const tile::Map& map);
  FieldSet varying(tile::OpId op, const Content& content, const Binder& binder) const;
  bool may_consume(FieldId id, const Content& content) const;
  /// Adds the fields of `content` that vary from trip to trip of the loop.
  void add_varying(tile::OpId op, tile::OpId loop, const Content& content, FieldSet& fields);

  Session& session_;
  Scope anywhere_;
  const Graph& graph_;
  Memo<Content> memo_;
  std::map<tile::OpId, FieldSet> consumed_;
  std::map<Node, Writers> writers_;
  std::map<tile::OpId, Loop> loops_;
  std::map<tile::OpId, Factors> factors_;
  std::map<tile::OpId, Reduction> reductions_;
  std::set<Node> reading_;  ///< The reads whose writers are being described.
  std::set<Node> cyclic_;
};

/// What the cases of a `tag` or a plain `ensures` say, over their own index variables.
Content content_of(const Scope& scope, const std::vector<TagCase>& cases, DType type);

}  // namespace pavo::prover::data
