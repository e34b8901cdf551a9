// No garbage reaches an output, an index, a mask or a condition.
#include "base/overloaded.h"
#include "base/text.h"
#include "ir/tile_queries.h"
#include "verify/data/checks.h"

namespace pavo::prover::data {
namespace {

using tile::absent;
using tile::OpId;
using tile::ValueId;

class Sinks {
 public:
  Sinks(Contents& contents, OpId op) : contents_(contents), op_(op) {}

  /// `node` must not be garbage where `used` holds.
  void add(Node node, const std::string& what, const Expr& used = 1) const {
    Session& session = contents_.session();
    const Span& span = session.kernel().op(op_).span;
    attempt(session, FindingKind::Uninitialized, span, [&] {
      session.prove(
          {.kind = FindingKind::Uninitialized,
           .span = span,
           .claim = what + " is never uninitialised, garbage or NaN",
           .violation = contents_.scope(op_).assumed() && used && contents_.of(node).garbage});
    });
  }

  void steering(ValueId value, const std::string& what, const Expr& used = 1) const {
    if (value != absent && contents_.graph().is_data(value)) add(value, what, used);
  }

  void operator()(const tile::Elements& elements) const {
    steering(elements.mask, "this mask");
    Expr unmasked = 1;
    if (elements.mask != absent) {
      const tile::Shape& shape = contents_.graph().shape_of(elements.mask);
      unmasked = contents_.session().symbols().operand(op_, elements.mask, coordinates(shape));
    }
    for (const ValueId index : elements.indices) steering(index, "this index", unmasked);
  }

  void operator()(const tile::Box& box) const {
    for (const ValueId origin : box.origin) steering(origin, "the origin of this box");
    steering(box.stop, "the end of this slice");
  }

 private:
  Contents& contents_;
  OpId op_;
};

void check_steering(Contents& contents, OpId id) {
  const Sinks sinks(contents, id);
  const auto both_ends = [&](const auto& copy) {
    sinks(copy.target);
    sinks(copy.source);
  };
  std::visit(Overloaded{
                 [&](const tile::Load& x) { sinks(x.source); },
                 [&](const tile::Store& x) { sinks(x.target); },
                 [&](const tile::Atomic& x) { sinks(x.target); },
                 [&](const tile::CopyAsync& x) { both_ends(x); },
                 [&](const tile::TmaLoad& x) { both_ends(x); },
                 [&](const tile::TmaStore& x) { both_ends(x); },
                 [&](const tile::Wgmma& x) {
                   if (const auto* left = std::get_if<tile::Box>(&x.left)) sinks(*left);
                   sinks(x.right);
                 },
                 [&](const tile::If& x) { sinks.steering(x.condition, "this condition"); },
                 [&](const tile::Skip& x) { sinks.steering(x.condition, "this condition"); },
                 [&](const tile::Search& x) { sinks.steering(x.position, "this index"); },
                 [&](const tile::For& x) {
                   for (const ValueId bound : {x.start, x.stop, x.step}) {
                     sinks.steering(bound, "this loop's range");
                   }
                 },
                 [&](const tile::Map& x) {
                   if (x.function == Function::Select)
                     sinks.steering(x.operands[0], "this condition");
                 },
                 [](const auto&) {},
             },
             contents.graph().kernel().op(id).action);
}

/// Where a plain `ensures` has a case for the element that is written, of which `holds` is true.
Expr is_promised(const Contract& contract, const Access& write,
                 const std::function<bool(const TagCase&)>& holds) {
  Exprs cases;
  for (const Promise& promise : contract.promises) {
    if (promise.tensor != write.memory.index) continue;
    for (const TagCase& promised : promise.cases) {
      if (!holds(promised)) continue;
      cases.push_back(substitute(promised.condition, assign(promise.indices, write.index)));
    }
  }
  return any_of(cases);
}

Expr may_be_garbage(const Contract& contract, const Access& write) {
  return is_promised(contract, write,
                     [](const TagCase& x) { return x.kind == TagCase::Kind::Garbage; });
}

/// A later launch takes an element as finite, unless it is promised to be a constant or garbage.
void check_finite(Contents& contents, const Access& write) {
  Session& session = contents.session();
  const Contract& contract = session.kernel().contract;
  const Span& span = session.kernel().op(write.op).span;
  attempt(session, FindingKind::Uninitialized, span, [&] {
    const Content content = contents.of(write.value);
    const Expr is_excused = is_promised(
        contract, write, [](const TagCase& x) { return x.kind != TagCase::Kind::Fields; });
    session.prove({.kind = FindingKind::Uninitialized,
                   .span = span,
                   .claim = text("what `{}` hands to a later launch is finite",
                                 contract.tensors[write.memory.index].name),
                   .violation = contents.scope(write.op).assumed() && write.mask && !is_excused &&
                                (content.is(infinity) || content.is(-infinity))});
  });
}

}  // namespace

void check_garbage(Contents& contents) {
  const tile::Kernel& kernel = contents.graph().kernel();
  for (OpId id = 0; id < static_cast<OpId>(kernel.ops.size()); ++id) check_steering(contents, id);
  for (const Access& write : contents.graph().writes()) {
    if (write.memory.space != tile::Space::Global) continue;
    Sinks(contents, write.op)
        .add(write.value, text("what is stored to `{}`", tile::name_of(kernel, write.memory)),
             write.mask && !may_be_garbage(kernel.contract, write));
    if (kernel.contract.tensors[write.memory.index].is_handed_on) check_finite(contents, write);
  }
  for (const Access& atomic : contents.graph().atomics()) {
    Sinks(contents, atomic.op).add(atomic.value, "this atomic's operand", atomic.mask);
    const bool is_global = atomic.memory.space == tile::Space::Global;
    if (is_global && kernel.contract.tensors[atomic.memory.index].is_handed_on)
      check_finite(contents, atomic);
  }
}

}  // namespace pavo::prover::data
