// The part of `Contents` that describes what is read from memory.
#include <algorithm>
#include <memory>

#include "base/text.h"
#include "ir/grouping.h"
#include "verify/data/contents.h"

namespace pavo::prover::data {
namespace {

/// Thrown when describing a read leads back to an earlier execution of the same read.
struct Cycle {
  Node read;
};

/// A guess at what every execution of a read gives. Each part that turns out wrong is replaced by
/// an unknown function, which cannot be wrong.
class Hypothesis {
 public:
  Hypothesis(Scope scope, Exprs parameters, const Content& first)
      : scope_(std::move(scope)),
        parameters_(std::move(parameters)),
        content_(without_finite_literals(first)) {
    content_.positive = false;
  }

  const Content& content() const { return content_; }

  /// Whether `actual`, which follows from the guess for earlier executions, bears it out.
  bool confirm(const Content& actual) {
    confirmed_ = true;
    compare(scope_, content_.garbage, actual.garbage, true);
    const Scope usable = scope_.given(!actual.garbage);
    for (const double literal : {0.0, infinity, -infinity}) {
      Expr when = content_.is(literal);
      compare(usable, when, actual.is(literal), true);
      if (!when.is_false()) content_.literals[literal] = when;
    }
    for (const auto& [id, state] : actual.fields) {
      content_.fields.try_emplace(id, FieldState{.value = state.value});
    }
    for (auto& [id, guess] : content_.fields) {
      const FieldState state = field_of(actual.fields, id);
      compare(usable, guess.present, state.present, true);
      compare(usable.given(state.present), guess.mixed, state.mixed, true);
      compare(usable.given(state.present), guess.value, state.value, false);
    }
    return confirmed_;
  }

 private:
  void compare(const Scope& scope, Expr& guess, const Expr& actual, bool is_condition) {
    if (given_up_.contains(guess)) return;
    if (scope.never(is_condition ? select(guess, !actual, actual) : !equal(guess, actual))) return;
    guess = is_condition ? !!scope.unknown(parameters_, {0, 1}) : scope.unknown(parameters_, {});
    given_up_.emplace(guess, true);
    confirmed_ = false;
  }

  Scope scope_;
  Exprs parameters_;
  Content content_;
  ExprMap<bool> given_up_;
  bool confirmed_ = false;
};

/// What is read from an input gains the fields of its indices that it lacks. So a page's elements
/// can tell which entry of a table led to them.
Content with_fields_of_indices(Contents& contents, const Access& read, Content content) {
  const tile::Kernel& kernel = contents.graph().kernel();
  const Contract& contract = kernel.contract;
  const auto* load = kernel.op(read.op).as<tile::Load>();
  const auto* copy = kernel.op(read.op).as<tile::CopyAsync>();
  const bool tags_integers = std::any_of(
      contract.tags.begin(), contract.tags.end(),
      [&](const TensorTag& tag) { return is_integer(contract.tensors[tag.tensor].dtype); });
  if (!tags_integers || (load == nullptr && copy == nullptr) ||
      contract.tensors[read.memory.index].access != pavo::Access::In) {
    return content;
  }
  const Scope scope = contents.scope(read.op).given(read.mask);
  Content address;
  for (const tile::ValueId index : (load != nullptr ? load->source : copy->source).indices) {
    if (!contents.graph().is_data(index)) continue;
    address = combine(scope, Function::Add, DType::I64, address, contents.of(index));
  }
  for (const auto& [id, theirs] : address.fields) {
    const FieldState own = field_of(content.fields, id);
    content.fields[id] = {own.present || (scope.settle(theirs.present) && !content.is_literal()),
                          select(own.present, own.mixed, theirs.mixed),
                          select(own.present, own.value, scope.prune(theirs.value))};
  }
  return content;
}

/// An element that is read at `groups.place[i, j]` has fields such as `groups.row[groups.place[i,
/// j]]`. This puts `i` for that, which spares every later question the detour.
Content without_round_trips(const Scope& scope, const Access& read, Content content) {
  const Contract& contract = scope.session().kernel().contract;
  for (const Grouping& grouping : contract.groupings) {
    for (const Expr& index : read.index) {
      for (const Expr& place : collect(index, Expr::Kind::Apply)) {
        if (place.name() != contract.tensors[grouping.place].name) continue;
        const auto at = [&](int tensor) {
          return element_of(contract, grouping, tensor, batch_of(contract, grouping, place),
                            {index});
        };
        const Assignment origin = {{at(grouping.row), place.operands().end()[-2]},
                                   {at(grouping.column), place.operands().back()}};
        content.garbage = scope.settle(content.garbage);
        for (auto& [id, state] : content.fields) {
          if (scope.always(state.present)) state.present = 1;
          const Expr simpler = substitute(state.value, origin);
          if (scope.always(equal(simpler, state.value))) state.value = simpler;
        }
        if (content.has_fields().is_true()) content.literals.clear();
      }
    }
  }
  return content;
}

}  // namespace

Content Contents::describe_read(Node node, const Access& read) {
  if (reading_.contains(node)) throw Cycle{node};
  const auto masked = [&](Cycles cycles) {
    const Content other = read.value == tile::absent ? Content::of_literal(0) : of(read.value);
    return choose(scope(read.op), read.mask, describe_memory(node, read, cycles), other);
  };
  try {
    if (!is_cyclic(node)) return masked(Cycles::Follow);
  } catch (const Cycle& cycle) {
    if (cycle.read != node) throw;
    cyclic_.insert(node);
  }

  // By induction over time, starting from the guess that every execution is like the first.
  Exprs parameters = moment(read.op);
  for (const Expr& coordinate : coordinates(read.shape)) parameters.push_back(coordinate);
  if (const Pair* pair = graph_.pair(read.op)) parameters.push_back(pair->side);
  Hypothesis hypothesis(scope(read.op), parameters, masked(Cycles::Skip));
  while (true) {
    Content actual =
        memo_.assuming(node, hypothesis.content(), [&] { return masked(Cycles::Follow); });
    if (hypothesis.confirm(actual)) return actual;
  }
}

Content Contents::describe_memory(Node node, const Access& read, Cycles cycles) {
  const Writers& found = writers(node);
  reading_.insert(node);
  const auto leave = [&](const void*) { reading_.erase(node); };
  const std::unique_ptr<const void, decltype(leave)> guard(this, leave);

  const bool shared = read.memory.space == tile::Space::Shared;
  const Content untouched =
      shared ? Content::of_garbage()
             : with_fields_of_indices(*this, read,
                                      without_round_trips(scope(read.op).given(read.mask), read,
                                                          input(read.memory.index, read.index)));
  std::optional<Content> content;
  if (!found.complete) content = untouched;
  for (size_t i = found.list.size(); i-- > 0;) {
    const Writer& writer = found.list[i];
    Scope here = scope(read.op).given(read.mask);
    for (size_t before = 0; before < i; ++before) here = here.given(!found.list[before].when);
    try {
      const Content written = substitute(of(writer.write->value), writer.instance);
      content = content ? choose(here, writer.when, written, *content) : written;
    } catch (const Cycle& cycle) {
      if (cycles == Cycles::Follow || cycle.read != node) throw;
    }
  }
  if (!content) content = untouched;
  if (cycles == Cycles::Follow) require_untagged_atomics(read, *content);
  return *content;
}

void Contents::require_untagged_atomics(const Access& read, Content& content) {
  for (const Access& atomic : graph_.atomics()) {
    if (!same_memory(atomic.memory, read.memory)) continue;
    for (const Content& part : {content, of(atomic.value)}) {
      const bool endless = part.literals.contains(infinity) || part.literals.contains(-infinity);
      if (!endless && part.fields.empty()) continue;
      throw Unsupported{graph_.kernel().op(read.op).span,
                        text("tags and infinities are not followed through the atomic at line {}",
                             graph_.kernel().op(atomic.op).span.line)};
    }
    content = {.garbage = content.garbage};
  }
}

}  // namespace pavo::prover::data
