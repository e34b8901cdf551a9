#include "verify/data/data_flow.h"

#include <algorithm>

#include "verify/data/checks.h"
#include "verify/data/sum_tracer.h"

namespace pavo::prover {
namespace data {
namespace {

/// Where the analysis fails, the best guess at what a merge consumes is what the contract sums.
FieldSet promised_sums(const Contract& contract) {
  FieldSet fields;
  for (const Promise& promise : contract.promises) {
    if (promise.terms) fields.merge(summed_fields(*promise.terms));
  }
  return fields;
}

void record_consumed(Contents& contents) {
  const Graph& graph = contents.graph();
  const tile::Kernel& kernel = graph.kernel();
  for (tile::OpId id = 0; id < static_cast<tile::OpId>(kernel.ops.size()); ++id) {
    const tile::Op& op = kernel.op(id);
    const bool always = is_reduction(kernel, op) || graph.product(id) != nullptr ||
                        !graph.accumulations(id).empty();
    FieldSet fields;
    const auto guess = [&] { fields = promised_sums(kernel.contract); };
    try {
      if (!always && !contents.accumulates(id)) continue;
      if (!kernel.contract.tags.empty() && graph.is_data(op.results[0])) {
        fields = contents.consumed(id);
      }
    } catch (const Unsupported&) {
      if (always) guess();
    } catch (const ExprOverflow&) {
      if (always) guess();
    }
    contents.session().consumed()[id] = {fields.begin(), fields.end()};
  }
}

}  // namespace

void attempt(Session& session, FindingKind kind, const Span& span,
             const std::function<void()>& check) {
  try {
    check();
  } catch (const Unsupported& limit) {
    session.undecided(kind, limit.span, limit.reason);
  } catch (const ExprOverflow&) {
    session.undecided(kind, span, "an index or a tag here does not fit in 64 bits");
  }
}

void report_vacuous(Session& session, const Span& span, std::string message, std::string hint) {
  if (session.shape_is_fixed() || session.impossible(1)) return;
  session.invalid({FindingKind::Vacuous, span, std::move(message), std::move(hint)});
}

bool is_tagged(const Contract& contract, FieldId field) {
  for (const TensorTag& tag : contract.tags) {
    for (const TagCase& elements : tag.cases) {
      const auto gives = [&](const Field& given) { return given.id == field; };
      if (std::any_of(elements.fields.begin(), elements.fields.end(), gives)) return true;
    }
  }
  return false;
}

}  // namespace data

void check_data_flow(Session& session) {
  data::attempt(session, FindingKind::TagMismatch, session.kernel().span, [&] {
    const data::Graph graph(session.symbols());
    data::Contents contents(session, graph);
    data::record_consumed(contents);
    data::check_tags(contents);
    data::check_garbage(contents);
    data::check_outputs(contents);
    data::check_promises(contents);
  });
}

}  // namespace pavo::prover
