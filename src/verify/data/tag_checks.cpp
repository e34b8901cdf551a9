// The built-in invariant of products, `assert_tags`, and multicast boxes.
#include "base/text.h"
#include "verify/counts.h"
#include "verify/data/checks.h"
#include "verify/moment.h"

namespace pavo::prover::data {
namespace {

using tile::OpId;

void check_product(Contents& contents, OpId id) {
  const tile::Kernel& kernel = contents.graph().kernel();
  const Product& product = *contents.graph().product(id);
  const Factors& factors = contents.factors(id);
  const Content left = substitute(contents.of(product.left), factors.left);
  const Content right = substitute(contents.of(product.right), factors.right);
  const Expr multiplied = contents.scope(id).assumed() && !left.garbage && !right.garbage;
  for (const auto& [field, a] : left.fields) {
    const FieldState b = field_of(right.fields, field);
    if (b.present.is_false()) continue;
    contents.session().prove(
        {.kind = FindingKind::TagMismatch,
         .span = kernel.op(id).span,
         .claim = text("the elements multiplied here agree on `{}`", kernel.contract.fields[field]),
         .violation =
             multiplied && (disagree(a, b) || (a.present && b.present && (a.mixed || b.mixed)))});
  }
}

/// Reports the first field that the assertion names and no `tag` gives.
bool names_unknown_field(Session& session, const tile::Op& op, const tile::AssertTags& assertion) {
  const Contract& contract = session.kernel().contract;
  for (const tile::AssertTags::FieldUse& use : assertion.fields) {
    if (is_tagged(contract, use.field)) continue;
    session.invalid({FindingKind::Vacuous, op.span,
                     text("this assertion names `{}`, a field that no `pv.tag` gives",
                          contract.fields[use.field]),
                     "check its spelling, or add it to the tag of an input"});
    return true;
  }
  return false;
}

void check_assertion(Contents& contents, OpId id, const tile::AssertTags& assertion) {
  Session& session = contents.session();
  const tile::Op& op = session.kernel().op(id);
  if (names_unknown_field(session, op, assertion)) return;

  std::vector<Content> operands;
  Scope applies = contents.scope(id);
  // Garbage where tags were expected is a fault of the kernel, and not of the assertion.
  Scope meant = applies;
  for (const tile::ValueId operand : assertion.operands) {
    operands.push_back(contents.of(operand));
    applies = applies.given(operands.back().has_fields() && !operands.back().garbage);
    meant = meant.given(operands.back().has_fields() || operands.back().garbage);
  }
  if (meant.never(1)) {
    report_vacuous(session, op.span, "this assertion can never apply",
                   "it is never reached, or at every position an operand has no tags");
    return;
  }

  Assignment values;
  Expr clean = 1;
  for (const tile::AssertTags::FieldUse& use : assertion.fields) {
    const FieldState state = field_of(operands.at(use.operand).fields, use.field);
    if (meant.never(state.present || operands[use.operand].garbage)) {
      report_vacuous(session, op.span,
                     text("this assertion names `{}`, which operand {} never carries",
                          session.kernel().contract.fields[use.field], use.operand + 1),
                     "a reduction consumes the fields that vary along it");
    }
    clean = clean && state.clean();
    values.emplace(use.variable, state.value);
  }
  for (const tile::AssertTags::Capture& capture : assertion.captures) {
    values.emplace(capture.variable, session.symbols().operand(id, capture.value));
  }
  session.prove(
      {.kind = FindingKind::TagMismatch,
       .span = op.span,
       .claim = "this assertion holds",
       .violation = applies.assumed() && !(clean && substitute(assertion.predicate, values))});
}

/// Each block fetches part of the box for all, so the blocks must mean the same box and slot.
void check_multicast(Contents& contents, const Access& write, int axis) {
  Session& session = contents.session();
  Symbols& symbols = session.symbols();
  const tile::Kernel& kernel = session.kernel();
  const int64_t width = kernel.op(kernel.grid).as<tile::Grid>()->cluster.at(axis);
  const Expr own = symbols.item().at(axis);
  const Expr rank = symbols.fresh("partner", {0, width - 1});
  const Assignment partner = assign({own}, {own / width * width + rank});

  Exprs meaning = contents.graph().read(write.value)->index;
  meaning.insert(meaning.end(), write.index.begin(), write.index.end());
  const tile::ValueId stop = kernel.op(write.op).as<tile::TmaLoad>()->source.stop;
  if (stop != tile::absent) meaning.push_back(symbols.operand(write.op, stop));
  if (write.memory.slot != tile::absent) {
    const Event acquire{Event::Kind::Acquire, kernel.buffers.at(write.memory.index).pipe};
    meaning.push_back(count_before(symbols, kernel.value(write.memory.slot).definer, acquire));
  }
  const Expr reached = symbols.reached(write.op);
  session.prove(
      {.kind = FindingKind::TagMismatch,
       .span = kernel.op(write.op).span,
       .claim = text("this box is the same in all blocks along axis {} of the cluster", axis),
       .violation = reached && !(substitute(reached, partner) &&
                                 all_equal(meaning, substitute(meaning, partner)))});
}

}  // namespace

void check_tags(Contents& contents) {
  Session& session = contents.session();
  const tile::Kernel& kernel = session.kernel();
  for (OpId id = 0; id < static_cast<OpId>(kernel.ops.size()); ++id) {
    const tile::Op& op = kernel.op(id);
    attempt(session, FindingKind::TagMismatch, op.span, [&] {
      if (contents.graph().product(id) != nullptr && !kernel.contract.tags.empty()) {
        check_product(contents, id);
      }
      if (const auto* assertion = op.as<tile::AssertTags>())
        check_assertion(contents, id, *assertion);
    });
  }
  for (const Access& write : contents.graph().writes()) {
    const auto* load = kernel.op(write.op).as<tile::TmaLoad>();
    if (load != nullptr && load->multicast != tile::absent) {
      check_multicast(contents, write, load->multicast);
    }
  }
}

}  // namespace pavo::prover::data
