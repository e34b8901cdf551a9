// The part of `SumTracer` that follows sums round loops.
#include <algorithm>

#include "base/text.h"
#include "ir/tile_queries.h"
#include "verify/data/sum_recurrence.h"
#include "verify/data/sum_tracer.h"
#include "verify/moment.h"

namespace pavo::prover::data {
namespace {

/// Sums of every kind that are all holes, for a read that is not yet described.
Sums undescribed(Node read) {
  const Repeated hole{.hole = Hole{Hole::Part::Terms, make_placeholder(text("{}", read), {}, {})}};
  Sums sums{.beside = {Sum{hole}}, .nested = {Sum{hole}}};
  for (const Function function : {Function::Add, Function::Max, Function::Min}) {
    sums.open.push_back({{}, function, {}, {Family{hole}}});
  }
  return sums;
}

bool needs_undescribed(const Sums& sums, Node read) {
  const std::optional<Hole> hole = undescribed(read).beside[0].hole;
  const auto is_it = [&](const Repeated& item) { return item.hole == hole; };
  for (const auto* list : {&sums.open, &sums.beside, &sums.nested}) {
    for (const Sum& sum : *list) {
      if (is_it(sum) || std::any_of(sum.families.begin(), sum.families.end(), is_it)) return true;
    }
  }
  return false;
}

}  // namespace

std::optional<Sums> SumTracer::solve(const Loop& loop, const Circuit& circuit) {
  const std::optional<Function> function = circuit.function;
  SumRecurrence recurrence{.carried =
                               make_placeholder(text("{}", circuit.start), circuit.parameters, {})};
  const auto hole = [&](Hole::Part part) {
    return Repeated{.hole = Hole{part, recurrence.carried}};
  };
  Sums placeholder{.beside = {Sum{hole(Hole::Part::Beside)}},
                   .nested = {Sum{hole(Hole::Part::Nested)}}};
  if (function) placeholder.open = {Sum{{}, *function, {}, {Family{hole(Hole::Part::Terms)}}}};

  bool accumulates = false;
  recurrence.step = memo_.assuming(circuit.start, placeholder, [&] {
    const Sums step = of(circuit.end);
    const Sum* open = function ? step.open_sum(*function) : nullptr;
    accumulates = open != nullptr && open->has_hole();
    return accumulates ? as_sum(circuit.end, *function) : step;
  });
  recurrence.initial = circuit.initial(accumulates ? function : std::nullopt);
  const Content before = contents_.of(circuit.start);
  recurrence.nothing_to_lose =
      (before.is(identity_of(function.value_or(Function::Add))) && !before.garbage) ||
      contents_.of(circuit.end).garbage;
  return solve_recurrence(loop, recurrence);
}

Sums SumTracer::describe_carried(const Carried& carried) {
  const Sums initial = of(carried.initial);
  std::optional<Function> function = carried.accumulates;
  if (!function && !initial.open.empty()) function = initial.open[0].function;
  if (function && !is_followed(*function)) function.reset();
  const std::optional<Sums> solution = solve(
      contents_.loop(carried.loop),
      {carried.argument, carried.yield, contents_.parameters(carried), function,
       [&](std::optional<Function> as) { return as ? as_sum(carried.initial, *as) : initial; }});

  // The body was described as if the carried value were never an open sum of any other kind.
  const auto is_foreseen = [&](const Sum& sum) {
    return sum.function == function || !carried.recurs;
  };
  if (solution && std::all_of(solution->open.begin(), solution->open.end(), is_foreseen))
    return *solution;
  const std::string& name = graph_.kernel().value(carried.argument).name;
  throw Unsupported{
      graph_.kernel().op(carried.loop).span,
      text("the sum that this loop carries{} is not of the form `acc * scale + terms`",
           name.empty() ? "" : " in `" + name + "`")};
}

Sums SumTracer::describe_cyclic(Node node, const Access& read) {
  const std::vector<tile::OpId> loops = enclosing_loops(graph_.kernel(), read.op);
  if (!loops.empty()) {
    const Loop& loop = contents_.loop(loops.back());
    if (const auto sums = describe_running(node, read, loop)) return *sums;
    if (const auto sums = describe_trip_by_trip(node, read, loop)) return *sums;
  }
  throw Unsupported{
      graph_.op_of(node).span,
      text("terms are not counted in a sum that loops keep in `{}` like this; keep it in "
           "a variable, or use `pv.sum`",
           tile::name_of(graph_.kernel(), read.memory))};
}

/// Each trip reads what the same thread or element wrote on the one before, as in `y[i] += x[i,
/// j]`.
std::optional<Sums> SumTracer::describe_running(Node node, const Access& read, const Loop& loop) {
  const std::vector<Writer>& writers = contents_.writers(node).list;
  if (writers.empty() || !read.mask.is_true() || graph_.pair(read.op) != nullptr)
    return std::nullopt;
  const Writer& last = writers[0];
  const Node written = last.write->value;
  const tile::Op& merge = graph_.op_of(written);
  const std::optional<Function> function = merging_function(merge);
  const tile::Values merged = tile::operands(merge);
  if (!function || !is_followed(*function) || std::count(merged.begin(), merged.end(), node) != 1)
    return std::nullopt;

  Expr is_previous = last.when && Expr::truth(last.instance.contains(loop.trip));
  for (const auto& [variable, value] : last.instance) {
    is_previous = is_previous && equal(value, variable == loop.trip ? variable - 1 : variable);
  }
  if (!contents_.scope(read.op).always(select(loop.trip > 0, is_previous, !last.when)))
    return std::nullopt;

  // Sums that come round by way of an outer loop leave holes, and so no solution.
  const auto initial = [&](std::optional<Function> as) {
    Sums sums =
        memo_.assuming(node, undescribed(node), [&] { return describe_writers(node, read, 1); });
    if (as) sums = memo_.assuming(node, sums, [&] { return as_sum(node, *as); });
    return substitute(sums, loop.on_trip(0));
  };
  Exprs parameters = contents_.moment(read.op);
  append(parameters, coordinates(read.shape));
  const std::optional<Sums> sums = solve(loop, {node, written, parameters, function, initial});
  return sums ? std::optional(substitute(*sums, loop.after(loop.trip))) : std::nullopt;
}

std::optional<Sums> SumTracer::describe_trip_by_trip(Node node, const Access& read,
                                                     const Loop& loop) {
  constexpr int64_t most_trips = 16;
  if (!loop.trips.is_constant() || loop.trips.value() > most_trips) return std::nullopt;

  // No trip may need one that is not yet described.
  Sums so_far = undescribed(node);
  Sums result;
  for (int64_t trip = 0; trip < loop.trips.value(); ++trip) {
    const Sums general = memo_.assuming(node, so_far, [&] { return describe_writers(node, read); });
    const Sums now =
        with_fresh_binders(loop.scope.symbols(), substitute(general, loop.on_trip(trip)));
    if (needs_undescribed(now, node)) return std::nullopt;
    require_few(node, now);
    so_far = choose(equal(loop.trip, trip), now, so_far);
    result = choose(equal(loop.trip, trip), now, result);
  }
  return result;
}

}  // namespace pavo::prover::data
