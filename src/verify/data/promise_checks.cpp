// `ensures`, in both forms.
#include "base/text.h"
#include "ir/tile_queries.h"
#include "verify/data/checks.h"
#include "verify/data/image.h"
#include "verify/data/inverse.h"
#include "verify/data/term_checks.h"
#include "verify/moment.h"

namespace pavo::prover::data {
namespace {

void check_plain(const Promise& promise, const Delivery& element) {
  Session& session = element.scope.session();
  const Contract& contract = session.kernel().contract;
  const TensorParameter& tensor = contract.tensors[promise.tensor];
  const Content promised = substitute(content_of(Scope(session), promise.cases, tensor.dtype),
                                      assign(promise.indices, element.index));
  const auto prove = [&](const std::string& what, const Expr& violation) {
    session.prove(
        {.kind = FindingKind::TagMismatch,
         .span = element.span,
         .claim = text("`{}` {} promised at line {}", tensor.name, what, promise.span.line),
         .violation = element.scope.assumed() && violation});
  };
  for (const auto& [id, wanted] : promised.fields) {
    const FieldState own = field_of(element.content.fields, id);
    prove(text("carries the `{}`", contract.fields[id]),
          wanted.present && !(own.clean() && equal(own.value, wanted.value)));
  }
  for (const auto& [value, when] : promised.literals) {
    prove(text("holds the {}", value), when && !element.content.is(value));
  }
}

/// Reports a promise that can have no force, and returns whether it may have some.
bool check_meaning(Session& session, const Promise& promise) {
  const Contract& contract = session.kernel().contract;
  for (const FieldId field : named_fields(promise)) {
    if (is_tagged(contract, field)) continue;
    session.invalid(
        {FindingKind::Vacuous, promise.span,
         text("this `ensures` names `{}`, a field that no `pv.tag` gives", contract.fields[field]),
         "check its spelling, or add it to the tag of an input"});
    return false;
  }
  if (!promise.terms) return true;
  if (summed_fields(*promise.terms).empty()) {
    session.invalid({FindingKind::Vacuous, promise.span,
                     "no field in this list depends on its variables, so it speaks of no sum",
                     "for an element's own fields, return a single `pv.Tag`"});
    return false;
  }
  const Binders element = any_element(Scope(session), contract.tensors[promise.tensor]);
  const Expr listed = substitute(in_bounds(promise.terms->binders) && promise.terms->condition,
                                 assign(promise.indices, variables_of(element)));
  if (session.impossible(in_bounds(element) && listed)) {
    report_vacuous(session, promise.span, "this list is empty for every element",
                   "check its ranges and its condition");
  }
  return true;
}

/// Terms are compared as a set, which would lose an entry that a list has twice.
void require_distinct_entries(const Scope& scope, const Promise& promise) {
  if (!promise.terms || promise.terms->over != Promise::Over::Sum) return;
  const Promise::Terms& terms = *promise.terms;
  Image list{terms.binders, in_bounds(terms.binders) && terms.condition};
  for (const Field& field : terms.fields) list.values.push_back(field.value);
  const Binders element =
      any_element(scope, scope.session().kernel().contract.tensors[promise.tensor]);
  Assignment renaming;
  const Expr twice = repeats(scope.symbols(), list, renamed(scope.symbols(), list, renaming));
  if (scope.never(in_bounds(element) &&
                  substitute(twice, assign(promise.indices, variables_of(element)))))
    return;
  throw Unsupported{promise.span,
                    "this list may have a term twice; add a field that tells the two apart"};
}

/// Holds only where the same role copy writes the element again, later in the item.
Expr is_overwritten(Contents& contents, const Access& write) {
  Symbols& symbols = contents.session().symbols();
  const tile::Kernel& kernel = symbols.kernel();
  if (kernel.contract.tensors[write.memory.index].access == pavo::Access::Out) return 0;
  Exprs cases;
  for (const Access* other : writes_to(contents.graph(), write.memory.index)) {
    if (tile::role_of(kernel, other->op) != tile::role_of(kernel, write.op)) continue;
    const Instances instances = instances_of(symbols, *other);
    Image image{instances.trips, symbols.reached(other->op) && other->mask, other->index};
    append(image.binders, instances.lanes);
    Moment last{other->op};
    image = renamed(symbols, image, last.renaming);
    const Assignment guess =
        invert(symbols, image.binders, image.values, write.index, image.guard, Prefer::Last);
    for (auto& [variable, value] : last.renaming) value = substitute(value, guess);
    cases.push_back(gives(image, guess, write.index) && precedes(symbols, {write.op}, last));
  }
  return any_of(cases);
}

void check_store(Contents& contents, SumTracer& tracer, const Promise& promise,
                 const Access& write) {
  const Content content = contents.of(write.value);
  // Garbage that is stored is a finding of its own, unless a plain `ensures` allows it.
  const Delivery element{contents.scope(write.op).given(write.mask && !content.garbage &&
                                                        !is_overwritten(contents, write)),
                         contents.graph().kernel().op(write.op).span, write.index, content};
  if (!promise.terms) return check_plain(promise, element);
  check_terms(promise, element, tracer.of(write.value),
              tracer.as_sum(write.value, function_of(promise.terms->over)).open.at(0));
}

/// What an `InOut` tensor keeps from the start has to meet the promise too.
void check_untouched(Contents& contents, const Promise& promise) {
  Session& session = contents.session();
  const TensorParameter& tensor = session.kernel().contract.tensors[promise.tensor];
  const Binders bounds = any_element(contents.anywhere(), tensor);
  const Exprs index = variables_of(bounds);
  const Scope inside = contents.anywhere().given(in_bounds(bounds));
  const Scope untouched = inside.given(unwritten(contents, inside, promise.tensor, index));
  if (untouched.never(1)) return;
  const Delivery element{untouched, promise.span, index, contents.input(promise.tensor, index)};
  if (!promise.terms) return check_plain(promise, element);
  check_terms(promise, element, {},
              {{}, function_of(promise.terms->over), {}, {Family{{}, element.content.fields}}});
}

/// A later launch must not take as finite what an `InOut` tensor keeps of garbage or of infinities.
void check_kept_elements(Contents& contents, int tensor) {
  const TensorParameter& parameter = contents.graph().kernel().contract.tensors[tensor];
  const Content kept =
      contents.input(tensor, variables_of(any_element(contents.anywhere(), parameter)));
  if ((kept.garbage || kept.is(infinity) || kept.is(-infinity)).is_false()) return;
  throw Unsupported{parameter.span,
                    text("`{}` starts with garbage or infinities, which are not followed "
                         "from the launch that updates it to a later one",
                         parameter.name)};
}

void require_no_atomics(const Graph& graph, int tensor) {
  for (const Access& atomic : graph.atomics()) {
    if (!same_memory(atomic.memory, {tile::Space::Global, tensor})) continue;
    throw Unsupported{graph.kernel().op(atomic.op).span,
                      text("`ensures` is not checked through atomics, and `{}` has one",
                           graph.kernel().contract.tensors[tensor].name)};
  }
}

}  // namespace

void check_promises(Contents& contents) {
  Session& session = contents.session();
  const Contract& contract = session.kernel().contract;
  for (int tensor = 0; tensor < std::ssize(contract.tensors); ++tensor) {
    const TensorParameter& parameter = contract.tensors[tensor];
    if (!parameter.is_handed_on || parameter.access != pavo::Access::InOut) continue;
    attempt(session, FindingKind::Uninitialized, parameter.span,
            [&] { check_kept_elements(contents, tensor); });
  }
  std::map<int, SumTracer> tracers;
  for (const Promise& promise : contract.promises) {
    const FindingKind kind = promise.terms ? FindingKind::Coverage : FindingKind::TagMismatch;
    attempt(session, kind, promise.span, [&] {
      if (!check_meaning(session, promise)) return;
      require_no_atomics(contents.graph(), promise.tensor);
      SumTracer& tracer =
          tracers.try_emplace(promise.tensor, contents, promise.tensor).first->second;
      for (const Access* write : writes_to(contents.graph(), promise.tensor)) {
        check_store(contents, tracer, promise, *write);
      }
      if (contract.tensors[promise.tensor].access != pavo::Access::Out) {
        check_untouched(contents, promise);
      }
      require_distinct_entries(contents.anywhere(), promise);
    });
  }
}

}  // namespace pavo::prover::data
