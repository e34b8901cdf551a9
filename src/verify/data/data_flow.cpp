#include "verify/data/data_flow.h"

#include "verify/data/checks.h"

namespace pavo::prover {
namespace data {
namespace {

void record_consumed(Contents& contents) {
  const Graph& graph = contents.graph();
  const tile::Kernel& kernel = graph.kernel();
  for (tile::OpId id = 0; id < static_cast<tile::OpId>(kernel.ops.size()); ++id) {
    const tile::Op& op = kernel.op(id);
    const bool always =
        graph.is_reduction(id) || graph.product(id) != nullptr || !graph.accumulations(id).empty();
    FieldSet fields;
    // Where the analysis fails, the best guess is what the contract sums.
    const auto guess = [&] { fields = promised_fields(kernel.contract).summed; };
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
