#include "verify/symbols.h"

#include <algorithm>
#include <map>

#include "base/finding.h"
#include "base/overloaded.h"
#include "base/text.h"
#include "ir/offsets.h"
#include "ir/tile_queries.h"
#include "verify/moment.h"
#include "verify/recurrence.h"

namespace pavo::prover {

using namespace tile;

namespace {

/// A variable for the numbers below `count`. It is never a constant, so it can be substituted for.
Expr counter(std::string name, const Expr& count) {
  const int64_t high = count.range().high;
  return Expr::variable(std::move(name),
                        {0, high == Interval::infinity ? high : std::max<int64_t>(high, 2) - 1});
}

int position_of(const Values& values, ValueId value) {
  const auto found = std::find(values.begin(), values.end(), value);
  return found == values.end() ? absent : static_cast<int>(found - values.begin());
}

}  // namespace

struct Symbols::State {
  /// A carried value whose closed form is being sought, and the variables that stand for it.
  struct Pending {
    OpId loop = absent;
    int position = 0;
    Expr current;
    Expr elsewhere;  ///< For its elements at any other coordinates.
  };
  /// What is known while certain values are pending.
  struct Scope {
    std::vector<Pending> pending;
    std::map<ValueId, ExprMap<Expr>> values;
    std::map<OpId, Expr> trips;
  };
  /// A carried value with no closed form: a function of the moment, the coordinates and the trip.
  struct Opaque {
    OpId loop = absent;
    int position = 0;
    Exprs parameters;
    Interval range;
  };

  const Kernel& kernel;
  Exprs item;
  Expr in_grid;
  Sums sums;
  Scope scope;
  std::map<OpId, Expr> trip_variables;
  std::map<OpId, Expr> reach;
  std::map<std::string, Opaque> opaque;
  std::map<std::string, ValueId> unknown_values;
  int fresh_count = 0;

  explicit State(const Kernel& of) : kernel(of) {
    const Grid& grid = *kernel.op(kernel.grid).as<Grid>();
    Exprs inside;
    for (size_t axis = 0; axis < grid.extents.size(); ++axis) {
      const Expr padded = ceil_div(grid.extents[axis], grid.cluster[axis]) * grid.cluster[axis];
      item.push_back(counter(text("#item{}", axis), padded));
      inside.push_back(item.back() < padded);
    }
    in_grid = all_of(inside);
  }

  /// Whether the item is in the grid, and no Skip before `op` has ended it.
  Expr item_reaches(OpId op) {
    Expr condition = in_grid;
    for (const OpId id : kernel.op(kernel.grid).regions[0].ops) {
      const auto* skip = kernel.op(id).as<Skip>();
      if (skip != nullptr && id < op) condition = condition && !value(skip->condition);
    }
    return condition;
  }

  Expr copy(OpId role) const {
    const int copies = team_of(kernel, role).copies;
    return copies == 1 ? 0 : counter(text("#copy{}", role), copies);
  }

  Expr thread(OpId role) const {
    return counter(text("#thread{}", role), team_of(kernel, role).threads);
  }

  /// Restates the block's thread over the role of `op`.
  Expr in_role(OpId op, const Expr& expr) const {
    const OpId role = role_of(kernel, op);
    if (role == absent) return expr;
    const Team team = team_of(kernel, role);
    return substitute(
        expr, {{thread(absent), copy(role) * team.threads + thread(role) + team.first_thread}});
  }

  Expr operand(OpId user, ValueId id, const Exprs& coordinates = {}) {
    const Expr result = value(id, coordinates);
    return kernel.value(id).per_thread ? in_role(user, result) : result;
  }

  /// The step of a loop, which a Require shows to be positive unless it is a constant.
  Expr step(OpId loop) {
    const Expr given = operand(loop, kernel.op(loop).as<For>()->step);
    return given.is_constant() ? given : max(given, 1);
  }

  /// How far the loop variable has to go, in the direction of its step.
  Expr distance(OpId loop) {
    const For& bounds = *kernel.op(loop).as<For>();
    const Expr start = operand(loop, bounds.start);
    const Expr ahead = operand(loop, bounds.stop) - start;
    return step(loop).range().high < 0 ? -ahead : ahead;
  }

  Expr stride(OpId loop) { return step(loop).range().high < 0 ? -step(loop) : step(loop); }

  Expr trips(OpId loop) {
    if (const auto found = scope.trips.find(loop); found != scope.trips.end()) return found->second;
    const Expr length = distance(loop);
    Expr count = max(ceil_div(length, stride(loop)), 0);
    return scope.trips.emplace(loop, std::move(count)).first->second;
  }

  Expr trip(OpId loop) {
    if (!trip_variables.contains(loop)) {
      Expr variable = counter(text("#trip{}", loop), trips(loop));
      trip_variables.emplace(loop, std::move(variable));
    }
    return trip_variables.at(loop);
  }

  Exprs moment(OpId op, bool per_thread) {
    Exprs variables;
    for (OpId at = kernel.op(op).parent; at != absent; at = kernel.op(at).parent) {
      if (kernel.op(at).as<For>() != nullptr) variables.push_back(trip(at));
    }
    const OpId role = role_of(kernel, op);
    if (per_thread) variables.push_back(thread(role));
    if (!copy(role).is_constant()) variables.push_back(copy(role));
    if (encloses(kernel, kernel.grid, op))
      variables.insert(variables.end(), item.rbegin(), item.rend());
    std::reverse(variables.begin(), variables.end());
    return variables;
  }

  Expr reached(OpId op) {
    const OpId parent = kernel.op(op).parent;
    if (parent == absent) return 1;
    if (const auto found = reach.find(op); found != reach.end()) return found->second;
    const Op& around = kernel.op(parent);
    Expr condition = 1;
    if (parent == kernel.grid) {
      condition = item_reaches(op);
    } else if (around.as<For>() != nullptr) {
      const Expr travelled = trip(parent) * stride(parent);
      condition = travelled < distance(parent);
    } else if (const auto* branch = around.as<If>()) {
      const Expr test = operand(parent, branch->condition);
      condition = position_of(around.regions[0].ops, op) != absent ? test : !test;
    }
    condition = reached(parent) && condition;
    return reach.emplace(op, std::move(condition)).first->second;
  }

  Expr value(ValueId id, const Exprs& coordinates = {}) {
    const Exprs own = broadcast_coordinates(kernel.value(id).shape, coordinates);
    const Expr key = Expr::apply("", own);
    const ExprMap<Expr>& known = scope.values[id];
    if (const auto found = known.find(key); found != known.end()) return found->second;
    Expr result = compute(id, own);
    if (kernel.value(id).per_thread) result = in_role(kernel.value(id).definer, result);
    return scope.values[id].emplace(key, std::move(result)).first->second;
  }

  Expr unknown(ValueId id, const Exprs& coordinates, Interval range) {
    Exprs arguments = moment(kernel.value(id).definer, kernel.value(id).per_thread);
    arguments.insert(arguments.end(), coordinates.begin(), coordinates.end());
    const auto entry = unknown_values.try_emplace(text("#value{}", id), id).first;
    return Expr::apply(entry->first, std::move(arguments), range);
  }

  Expr unknown(ValueId id, const Exprs& coordinates) {
    return unknown(id, coordinates, range_of(kernel.value(id).dtype));
  }

  /// A float is an integer that stands for it, equal wherever the floats must be.
  Expr compute(ValueId id, const Exprs& at) {
    const OpId definer = kernel.value(id).definer;
    const DType dtype = kernel.value(id).dtype;
    return std::visit(
        Overloaded{
            [&](const Constant& x) {
              return is_float(dtype) ? Expr::apply(text("#float{}", x.real), {}) : Expr(x.integer);
            },
            [&](const Dimension& x) { return x.extent; },
            [&](const ScalarArgument& x) { return kernel.contract.scalars.at(x.index).variable(); },
            [&](const Arange&) { return at.at(0); },
            [&](const ThreadId&) { return thread(absent); },
            [&](const Map& x) { return map(id, x, at); },
            [&](const Rearrange& x) { return value(x.operand, operand_coordinates(x, at)); },
            [&](const Reduce& x) { return fold(id, x.function, x.operand, x.axis, at); },
            [&](const Scan& x) { return fold(id, x.function, x.operand, x.axis, at); },
            [&](const Shuffle& x) { return shuffle(definer, x); },
            [&](const Load& x) { return load(id, x, at); },
            [&](const Search& x) {
              return sequence_at(kernel.contract.tensors[x.tensor].name, value(x.position), x.size);
            },
            [&](const For&) { return of_loop(definer, id, at); },
            [&](const If& x) { return of_branch(definer, x, id, at); },
            [&](const Grid&) {
              return item.at(position_of(kernel.op(definer).regions[0].arguments, id));
            },
            [&](const Role&) { return copy(definer); },
            [&](const auto&) { return unknown(id, at); },
        },
        kernel.op(definer).action);
  }

  Expr map(ValueId id, const Map& op, const Exprs& at) {
    const DType to = kernel.value(id).dtype;
    const DType from = kernel.value(op.operands.back()).dtype;
    // Two copies of one float computation may be rounded differently, as when one is fused.
    if (is_float(to) && op.function != Function::Convert) return unknown(id, at);
    Exprs operands;
    for (const ValueId operand : op.operands) operands.push_back(value(operand, at));
    if (is_float(from) || is_float(to)) {
      return Expr::apply(text("#{}.{}.{}", name(op.function), name(from), name(to)), operands,
                         range_of(to));
    }
    if (op.function == Function::Convert) return convert_integer(operands[0], from, to);
    const auto result = pavo::apply(op.function, operands, from == DType::Bool);
    return result ? *result : unknown(id, at);
  }

  /// A reduction is the last element of a scan. A maximum or a minimum is one of the elements.
  Expr fold(ValueId id, Function function, ValueId source, int axis, Exprs at) {
    if (is_float(kernel.value(id).dtype)) return unknown(id, at);
    const Shape& shape = kernel.value(source).shape;
    const bool is_scan = at.size() == shape.size();
    if (!is_scan) at.insert(at.begin() + axis, shape[axis] - 1);
    const Expr last = at[axis];
    if (function == Function::Add) {
      const Exprs whole = coordinates_of(source);
      Exprs along = whole;
      along[axis] = counter(text("#along{}", id), shape[axis]);
      // Summing for any coordinates gives one unknown function for the whole tile.
      ExprMap<Expr> placed = replacing(whole, at);
      placed.erase(0);
      return substitute(sums.sum(value(source, along), along[axis], whole[axis] + 1), placed);
    }
    Exprs own = at;
    if (!is_scan) own.erase(own.begin() + axis);
    at[axis] = min(last, unknown(id, own, {0, shape[axis] - 1}));
    return value(source, at);
  }

  Expr shuffle(OpId id, const Shuffle& op) {
    const ValueId result = kernel.op(id).results.at(0);
    // A value that is pending does not show how it depends on the thread.
    if (!scope.pending.empty()) return unknown(result, {});
    const Expr own = thread(role_of(kernel, id));
    return substitute(operand(id, op.operand), {{own, bit_xor(own, op.mask)}});
  }

  Expr load(ValueId id, const Load& op, const Exprs& at) {
    const Memory& memory = op.source.memory;
    const bool is_input = memory.space == Space::Global &&
                          kernel.contract.tensors.at(memory.index).access == Access::In;
    Exprs indices;
    if (is_input) {
      for (const ValueId index : op.source.indices) indices.push_back(value(index, at));
    }
    const DType dtype = kernel.value(id).dtype;
    const Expr element =
        is_input ? Expr::apply(name_of(kernel, memory), indices, range_of(dtype)) : unknown(id, at);
    if (op.source.mask == absent) return element;
    const Expr zero = is_float(dtype) ? Expr::apply("#float0", {}) : 0;
    const Expr other = op.other == absent ? zero : value(op.other, at);
    return select(value(op.source.mask, at), element, other);
  }

  Expr of_branch(OpId branch, const If& op, ValueId id, const Exprs& at) {
    if (is_float(kernel.value(id).dtype)) return unknown(id, at);
    const Op& whole = kernel.op(branch);
    const int position = position_of(whole.results, id);
    const Expr then = operand(branch, whole.regions[0].yields.at(position), at);
    const Expr otherwise = operand(branch, whole.regions[1].yields.at(position), at);
    return select(operand(branch, op.condition), then, otherwise);
  }

  Expr of_loop(OpId loop, ValueId id, const Exprs& at) {
    const Op& op = kernel.op(loop);
    const int argument = position_of(op.regions[0].arguments, id);
    if (argument == absent) return carried(loop, position_of(op.results, id), trips(loop), at);
    if (argument == 0) {
      const Expr start = operand(loop, op.as<For>()->start);
      const Expr number = trip(loop);
      return start + number * step(loop);
    }
    for (const Pending& pending : scope.pending) {
      if (pending.loop != loop || pending.position != argument - 1) continue;
      return at == coordinates_of(id) ? pending.current : pending.elsewhere;
    }
    return carried(loop, argument - 1, trip(loop), at);
  }

  /// The variables over which a whole tile is described.
  Exprs coordinates_of(ValueId id) const {
    Exprs coordinates;
    for (const int64_t extent : kernel.value(id).shape) {
      const std::string name = text("#coordinate{}.{}", coordinates.size(), extent);
      coordinates.push_back(extent == 1 ? 0 : counter(name, extent));
    }
    return coordinates;
  }

  ValueId carried_argument(OpId loop, int position) const {
    return kernel.op(loop).regions[0].arguments.at(position + 1);
  }

  /// Runs the loop's body on a variable. Empty if the next value needs more than the current one.
  std::optional<Recurrence> recurrence(OpId loop, int position) {
    constexpr size_t most_pending = 4;
    const ValueId argument = carried_argument(loop, position);
    if (is_float(kernel.value(argument).dtype) || scope.pending.size() >= most_pending) return {};
    const Exprs at = coordinates_of(argument);
    const Op& op = kernel.op(loop);
    const Pending own{loop, position, Expr::variable(text("#current{}", argument)),
                      Expr::variable(text("#elsewhere{}", argument))};
    Recurrence result{operand(loop, op.as<For>()->initial.at(position), at), own.current, 0,
                      trip(loop)};

    Scope inner{scope.pending};
    std::erase_if(inner.pending, [&](const Pending& x) { return !encloses(kernel, x.loop, loop); });
    inner.pending.push_back(own);
    std::swap(scope, inner);
    try {
      result.next = operand(loop, op.regions[0].yields.at(position), at);
    } catch (const ExprOverflow&) {
      result.next = own.elsewhere;
    }
    std::swap(scope, inner);

    for (const Pending& other : inner.pending) {
      if (other.loop != loop) continue;
      if (contains(result.next, other.elsewhere)) return std::nullopt;
      if (other.position != position && contains(result.next, other.current)) return std::nullopt;
    }
    return result;
  }

  Expr carried(OpId loop, int position, const Expr& count, const Exprs& at) {
    const ValueId argument = carried_argument(loop, position);
    const Exprs coordinates = coordinates_of(argument);
    const std::optional<Recurrence> rule = recurrence(loop, position);
    std::optional<Expr> result;
    try {
      if (rule) result = value_after(*rule, count, sums);
    } catch (const ExprOverflow&) {
      result.reset();
    }
    if (!result) result = opaque_carried(loop, position, rule, count);
    ExprMap<Expr> placed = replacing(coordinates, at);
    placed.erase(0);
    return substitute(*result, placed);
  }

  Expr opaque_carried(OpId loop, int position, const std::optional<Recurrence>& rule,
                      const Expr& count) {
    const ValueId argument = carried_argument(loop, position);
    const std::string name = text("#carried{}", argument);
    if (!opaque.contains(name)) {
      Exprs parameters = moment(loop, kernel.value(argument).per_thread);
      for (const Expr& coordinate : coordinates_of(argument)) {
        if (!coordinate.is_constant()) parameters.push_back(coordinate);
      }
      const Interval range = rule ? invariant_range(*rule) : range_of(kernel.value(argument).dtype);
      unknown_values.emplace(name, argument);
      opaque.emplace(name, Opaque{loop, position, parameters, range});
    }
    Exprs arguments = opaque.at(name).parameters;
    arguments.push_back(count);
    return Expr::apply(name, std::move(arguments), opaque.at(name).range);
  }

  /// An opaque value starts as it was given, and is later what the trip before yielded.
  Expr fact_of(const Opaque& function, const Expr& application) {
    const Op& op = kernel.op(function.loop);
    const ValueId argument = carried_argument(function.loop, function.position);
    if (is_float(kernel.value(argument).dtype)) return 1;
    const Exprs at = coordinates_of(argument);
    const Expr& count = application.operands().back();
    ExprMap<Expr> renaming = replacing(function.parameters, application.operands());
    renaming.emplace(trip(function.loop), count - 1);
    const auto there = [&](const Expr& expr) { return substitute(expr, renaming); };
    const Expr initial = operand(function.loop, op.as<For>()->initial.at(function.position), at);
    const Expr yielded = operand(function.loop, op.regions[0].yields.at(function.position), at);
    return implies(within_ranges(function.parameters, application.operands()) &&
                       there(reached(function.loop)) &&
                       between(0, count, there(trips(function.loop)) + 1),
                   equal(application, select(count <= 0, there(initial), there(yielded))));
  }
};

Symbols::Symbols(const Kernel& kernel) : state_(std::make_unique<State>(kernel)) {}
Symbols::~Symbols() = default;

const Kernel& Symbols::kernel() const { return state_->kernel; }

Expr Symbols::value(ValueId value, const Exprs& coordinates) {
  return state_->value(value, coordinates);
}

Expr Symbols::mask(ValueId mask, const Exprs& coordinates) {
  return mask == absent ? 1 : value(mask, coordinates);
}

Expr Symbols::operand(OpId user, ValueId value, const Exprs& coordinates) {
  return state_->operand(user, value, coordinates);
}

const Exprs& Symbols::item() const { return state_->item; }
Expr Symbols::item_exists() const {
  return state_->item_reaches(static_cast<OpId>(kernel().ops.size()));
}
Expr Symbols::copy(OpId role) const { return state_->copy(role); }
Expr Symbols::thread(OpId role) const { return state_->thread(role); }
Expr Symbols::trip(OpId loop) const { return state_->trip(loop); }
Expr Symbols::trips(OpId loop) { return state_->trips(loop); }
Exprs Symbols::moment(OpId op) const { return state_->moment(op, kernel().op(op).per_thread); }
Expr Symbols::reached(OpId op) { return state_->reached(op); }

Expr Symbols::sum(const Expr& term, const Expr& variable, const Expr& count) {
  return state_->sums.sum(term, variable, count);
}

Exprs Symbols::facts(const Expr& condition) {
  const Exprs applications = collect(condition, Expr::Kind::Apply);
  Exprs facts = state_->sums.facts(applications);
  for (const Expr& application : applications) {
    const auto found = state_->opaque.find(application.name());
    if (found != state_->opaque.end()) facts.push_back(state_->fact_of(found->second, application));
    if (searched_offsets(kernel().contract, application) != nullptr)
      facts.push_back(search_facts(kernel().contract, application));
  }
  return facts;
}

ValueId Symbols::unknown_value(const Expr& application) const {
  const auto found = state_->unknown_values.find(application.name());
  return found == state_->unknown_values.end() ? absent : found->second;
}

Expr Symbols::fresh(const std::string& hint, Interval range) {
  return Expr::variable(text("{}'{}", hint, state_->fresh_count++), range);
}

Exprs Symbols::element(const Shape& shape) {
  Exprs coordinates;
  for (const int64_t extent : shape) {
    coordinates.push_back(extent == 1 ? 0 : fresh("element", {0, extent - 1}));
  }
  return coordinates;
}

}  // namespace pavo::prover
