// Each element of an `Out` tensor is written exactly once, with what `pv.ensures(condition)` says.
#include "base/text.h"
#include "ir/tile_queries.h"
#include "verify/data/checks.h"
#include "verify/data/image.h"

namespace pavo::prover::data {
namespace {

Image image_of(Symbols& symbols, const Access& write) {
  return {instances_of(symbols, write).all(), symbols.reached(write.op) && write.mask, write.index};
}

/// The same for another execution, whose item may have gone to another of the copies that
/// alternate.
Image other_image(Symbols& symbols, const Access& write, Assignment& renaming) {
  const tile::OpId role = tile::role_of(symbols.kernel(), write.op);
  if (tile::team_of(symbols.kernel(), role).alternate)
    renaming = rename(symbols, {symbols.copy(role)});
  return renamed(symbols, image_of(symbols, write), renaming);
}

void check_once(Session& session, const std::vector<const Access*>& writes,
                const std::string& name) {
  Symbols& symbols = session.symbols();
  std::vector<Image> images;
  for (size_t later = 0; later < writes.size(); ++later) {
    Assignment renaming;
    const Image second = other_image(symbols, *writes[later], renaming);
    images.push_back(image_of(symbols, *writes[later]));
    Exprs collisions = {repeats(symbols, images[later], second)};
    if (!collisions[0].is_false() && has_digits(second) &&
        session.impossible(escapes_inverse(symbols, untiled(symbols, images[later]), renaming)))
      collisions.clear();
    for (size_t earlier = 0; earlier < later; ++earlier) {
      collisions.push_back(collide(images[earlier], second));
    }
    session.prove({.kind = FindingKind::Coverage,
                   .span = session.kernel().op(writes[later]->op).span,
                   .claim = text("no element of `{}` is written twice", name),
                   .violation = any_of(collisions),
                   .items = {{symbols.item()}, {substitute(symbols.item(), renaming)}}});
  }
}

void check_footprint(Contents& contents, const Footprint& footprint) {
  Session& session = contents.session();
  const Contract& contract = session.kernel().contract;
  for (const Access* write : writes_to(contents.graph(), footprint.tensor)) {
    session.prove({.kind = FindingKind::Coverage,
                   .span = session.kernel().op(write->op).span,
                   .claim = text("only what line {} lists is written of `{}`", footprint.span.line,
                                 contract.tensors[footprint.tensor].name),
                   .violation = contents.scope(write->op).assumed() && write->mask &&
                                !is_in_footprint(contract, footprint.tensor, write->index)});
  }
}

/// Where an element of an integer output is written: that some store puts this value there.
Expr is_stored(Contents& contents, int tensor, const Expr& element) {
  Symbols& symbols = contents.session().symbols();
  const Contract& contract = symbols.kernel().contract;
  Exprs target = element.operands();
  Exprs is_written = {is_in_footprint(contract, tensor, target)};
  for (size_t axis = 0; axis < target.size(); ++axis) {
    is_written.push_back(between(0, target[axis], contract.tensors[tensor].shape[axis]));
  }
  target.push_back(element);
  Exprs sources;
  for (const Access* write : writes_to(contents.graph(), tensor)) {
    const tile::Op& op = symbols.kernel().op(write->op);
    if (op.as<tile::Store>() == nullptr ||
        !contents.scope(write->op).never(write->mask && contents.of(write->value).garbage)) {
      throw Unsupported{op.span,
                        "a condition is proved only of integers that `pv.store` writes, "
                        "and that are never garbage"};
    }
    Assignment renaming;
    Image image = other_image(symbols, *write, renaming);
    const Expr value = symbols.operand(write->op, write->value, coordinates(write->shape));
    image.values.push_back(substitute(value, renaming));
    sources.push_back(in_bounds(image.binders) && collide(image, {{}, 1, target}));
  }
  return implies(all_of(is_written), any_of(sources));
}

void check_guarantee(Contents& contents, const Requirement& guarantee) {
  Session& session = contents.session();
  const Contract& contract = session.kernel().contract;
  Expr violation = in_bounds(guarantee.binders) && !guarantee.condition;
  for (const Expr& read : collect(violation, Expr::Kind::Apply)) {
    const std::optional<int> tensor = find_tensor(contract, read.name());
    if (!tensor || contract.tensors[*tensor].access != pavo::Access::Out) continue;
    violation = violation && is_stored(contents, *tensor, read);
  }
  session.prove({.kind = FindingKind::TagMismatch,
                 .span = guarantee.span,
                 .claim = text("`{}` holds", guarantee.source),
                 .violation = violation});
}

void check_all_written(Contents& contents, int tensor) {
  Session& session = contents.session();
  const TensorParameter& parameter = session.kernel().contract.tensors[tensor];
  const std::vector<const Access*> writes = writes_to(contents.graph(), tensor);
  const Binders element = any_element(contents.anywhere(), parameter);
  const Exprs index = variables_of(element);
  const Scope inside = contents.anywhere().given(
      in_bounds(element) && is_in_footprint(session.kernel().contract, tensor, index));
  Obligation obligation{
      .kind = FindingKind::Coverage,
      .span = writes.empty() ? parameter.span : session.kernel().op(writes.back()->op).span,
      .claim = text("every element of `{}` is written", parameter.name),
      .violation = inside.assumed() && unwritten(contents, inside, tensor, index)};

  if (!session.impossible(obligation.violation)) {
    // A launch too large to run whole can be replayed only if it is certain that nothing writes.
    Exprs written;
    for (const Access* write : writes) {
      Assignment renaming;
      written.push_back(collide(other_image(session.symbols(), *write, renaming), {{}, 1, index}));
    }
    if (session.impossible(obligation.violation && any_of(written))) {
      obligation.unwritten = {tensor, index};
    }
  }
  session.prove(std::move(obligation));
}

}  // namespace

std::vector<const Access*> writes_to(const Graph& graph, int tensor) {
  std::vector<const Access*> writes;
  for (const Access& write : graph.writes()) {
    if (same_memory(write.memory, {tile::Space::Global, tensor})) writes.push_back(&write);
  }
  return writes;
}

Binders any_element(const Scope& scope, const TensorParameter& tensor) {
  Binders element;
  for (const Expr& extent : tensor.shape) element.push_back(scope.fresh_binder(extent));
  return element;
}

Expr unwritten(Contents& contents, const Scope& scope, int tensor, const Exprs& index) {
  std::vector<Image> images;
  for (const Access* write : writes_to(contents.graph(), tensor)) {
    Assignment renaming;
    const Image image = renamed(scope.symbols(), image_of(scope.symbols(), *write), renaming);
    images.push_back(has_digits(image) ? untiled(scope.symbols(), image) : image);
  }
  return missed(scope, images, index, scope.symbols().kernel().contract.tensors[tensor].shape);
}

void check_outputs(Contents& contents) {
  Session& session = contents.session();
  const std::vector<TensorParameter>& tensors = session.kernel().contract.tensors;
  for (int tensor = 0; tensor < static_cast<int>(tensors.size()); ++tensor) {
    if (tensors[tensor].access != pavo::Access::Out) continue;
    attempt(session, FindingKind::Coverage, tensors[tensor].span, [&] {
      for (const Access& atomic : contents.graph().atomics()) {
        if (!same_memory(atomic.memory, {tile::Space::Global, tensor})) continue;
        throw Unsupported{session.kernel().op(atomic.op).span,
                          text("`{}` is `Out`, so it holds nothing for an atomic to combine with; "
                               "declare it `InOut`",
                               tensors[tensor].name)};
      }
      check_once(session, writes_to(contents.graph(), tensor), tensors[tensor].name);
      check_all_written(contents, tensor);
    });
  }
  for (const Footprint& footprint : session.kernel().contract.footprints) {
    attempt(session, FindingKind::Coverage, footprint.span,
            [&] { check_footprint(contents, footprint); });
  }
  for (const Requirement& guarantee : session.kernel().contract.guarantees) {
    attempt(session, FindingKind::TagMismatch, guarantee.span,
            [&] { check_guarantee(contents, guarantee); });
  }
}

}  // namespace pavo::prover::data
