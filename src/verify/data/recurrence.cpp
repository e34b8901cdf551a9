#include "verify/data/recurrence.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace pavo::prover::data {
namespace {

/// Other literals are forgotten on the way round a loop, or there might be no end of them.
constexpr std::array<double, 3> carried_literals = {0.0, -infinity, infinity};

/// One condition of the content, or the value of one field.
struct Property {
  Expr symbol;
  Expr initial;
  Expr step;
  /// Of a field's value or mixedness: the property that says where the field is present.
  std::optional<size_t> presence;
  bool is_value = false;
  std::optional<Expr> solution;
};

std::vector<Expr> flatten(const Content& content, int field_count) {
  Exprs parts = {content.garbage};
  for (const double literal : carried_literals) parts.push_back(content.is(literal));
  for (FieldId id = 0; id < field_count; ++id) {
    const FieldState state = field_of(content.fields, id);
    parts.insert(parts.end(), {state.present, state.mixed, state.value});
  }
  return parts;
}

constexpr size_t first_field = 1 + carried_literals.size();
constexpr size_t parts_of_field = 3;

Content unflatten(const Exprs& parts) {
  Content content{.garbage = !!parts[0]};
  for (size_t i = 0; i < carried_literals.size(); ++i) {
    content.add_literal(carried_literals[i], !!parts[1 + i]);
  }
  for (size_t at = first_field; at < parts.size(); at += parts_of_field) {
    if (parts[at].is_false()) continue;
    const auto id = static_cast<FieldId>((at - first_field) / parts_of_field);
    content.fields[id] = {!!parts[at], !!parts[at + 1], parts[at + 2]};
  }
  return content;
}

/// The arms of nested selections, each after its own: a masked load of an index is a selection too.
void collect_arms(const Expr& expr, Exprs& arms) {
  if (expr.kind() == Expr::Kind::Select) {
    collect_arms(expr.operands()[1], arms);
    collect_arms(expr.operands()[2], arms);
  }
  arms.push_back(expr);
}

class Solver {
 public:
  Solver(const Loop& loop, std::vector<Property> properties)
      : loop_(loop), inside_(loop.inside()), properties_(std::move(properties)) {}

  Exprs solve() {
    rule_out_what_never_starts();
    while (Property* next = choose_next()) {
      next->step = resolved(next->step);
      next->solution = closed_form(*next);
    }
    Exprs solutions;
    for (const Property& property : properties_) solutions.push_back(*property.solution);
    return solutions;
  }

 private:
  /// Finds the conditions that start false and stay false for as long as they all do.
  void rule_out_what_never_starts() {
    for (Property& property : properties_) {
      if (!property.is_value && property.initial.is_false()) property.solution = 0;
    }
    for (bool changed = true; changed;) {
      changed = false;
      for (Property& property : properties_) {
        if (!property.solution || resolved(property.step).is_false()) continue;
        property.solution.reset();
        changed = true;
      }
    }
    for (Property& property : properties_) {
      if (property.presence && properties_[*property.presence].solution) property.solution = 0;
      if (!property.solution) property.step = resolved(property.step);
    }
  }

  const Property* property_named(const Expr& use) const {
    if (use.kind() != Expr::Kind::Apply) return nullptr;
    const auto found = std::find_if(properties_.begin(), properties_.end(), [&](const Property& x) {
      return x.symbol.name() == use.name();
    });
    return found == properties_.end() ? nullptr : &*found;
  }

  /// Replaces the placeholders that are solved.
  Expr resolved(const Expr& expr) const {
    return rewrite(expr, [&](const Expr& node) {
      const Property* property = property_named(node);
      if (property == nullptr || !property->solution) return node;
      const Expr now = substitute(*property->solution, loop_.after(loop_.trip));
      return node == property->symbol
                 ? now
                 : substitute(now, assign(property->symbol.operands(), node.operands()));
    });
  }

  /// Whether the step needs nothing unsolved but the property itself, at the same element.
  bool is_ready(const Property& property) const {
    if (property.presence && !properties_[*property.presence].solution) return false;
    const Exprs uses = placeholders_in(property.step);
    return std::all_of(uses.begin(), uses.end(), [&](const Expr& use) {
      const Property* used = property_named(use);
      return used == nullptr || used->solution || use == property.symbol;
    });
  }

  Property* choose_next() {
    while (true) {
      Property* stuck = nullptr;
      for (Property& property : properties_) {
        if (property.solution) continue;
        if (is_ready(property)) return &property;
        if (stuck == nullptr || stuck == properties_.data()) stuck = &property;
      }
      if (stuck == nullptr) return nullptr;
      stuck->solution = unknown(*stuck);
    }
  }

  Expr unknown(const Property& property) const {
    Exprs inputs = {loop_.done};
    Exprs bound = {loop_.trip};
    for (const Property& any : properties_) inputs.insert(inputs.end(), {any.initial, any.step});
    inputs.push_back(property.symbol);
    std::erase_if(bound, [](const Expr& variable) { return variable.is_constant(); });
    const Expr later = inside_.unknown(inputs, property.symbol.range(), bound);
    return select(equal(loop_.done, 0), property.initial, property.is_value ? later : !!later);
  }

  Expr closed_form(const Property& property) {
    if (!contains(property.step, property.symbol)) return delayed(property);
    if (property.is_value) {
      std::optional<Expr> value = steady_value(property);
      if (!value) value = delayed_until_last(property);
      return value ? *value : unknown(property);
    }
    // Fields of one tensor have the same recurrence for their presence.
    const Expr key =
        Expr::apply("", {property.initial, step_from(property, Expr::variable("$state", {0, 1}))});
    if (!conditions_.contains(key)) conditions_.emplace(key, condition(property));
    return conditions_.at(key);
  }

  static Expr step_from(const Property& property, const Expr& state) {
    return substitute(property.step, {{property.symbol, state}});
  }

  /// The property does not depend on its own past.
  Expr delayed(const Property& property) const {
    const Expr started = loop_.done > 0;
    const Expr last = substitute(property.step, loop_.on_trip(loop_.done - 1));
    if (!property.is_value) return loop_.between_trips().unify(started, last, property.initial);
    const Property& presence = properties_[*property.presence];
    if (presence.initial.is_false()) return last;
    return loop_.between_trips().given(*presence.solution).unify(started, last, property.initial);
  }

  /// The property depends on its own past on the last trip alone, as with a prefetch that is
  /// skipped there.
  std::optional<Expr> delayed_until_last(const Property& property) const {
    const Scope early = inside_.given(loop_.trip + 1 < loop_.trips);
    Property forgetful = property;
    forgetful.step = early.prune(step_from(property, 0));
    const Expr differs = property.is_value ? !equal(property.step, forgetful.step)
                                           : select(property.step, !forgetful.step, forgetful.step);
    if (!early.never(differs)) return std::nullopt;
    const Expr before = delayed(forgetful);
    const Expr last = step_from(property, substitute(before, loop_.after(loop_.trip)));
    return select(loop_.done < loop_.trips || loop_.done <= 0, before,
                  substitute(last, loop_.on_trip(loop_.done - 1)));
  }

  /// The value that a field has whenever it is present.
  std::optional<Expr> steady_value(const Property& property) const {
    const Property& presence = properties_[*property.presence];
    Exprs guesses;
    if (!presence.initial.is_false()) guesses.push_back(property.initial);
    collect_arms(substitute(property.step, {{property.symbol, Expr::variable("$state")}}), guesses);
    for (const Expr& arm : guesses) {
      if (contains(arm, Expr::variable("$state"))) continue;
      const Expr guess =
          loop_.scope.unify(presence.initial, property.initial, substitute(arm, loop_.on_trip(0)));
      if (inside_.never(resolved(presence.step) && !equal(step_from(property, guess), guess))) {
        return guess;
      }
    }
    return std::nullopt;
  }

  Expr condition(const Property& property) const {
    const auto keeps = [&](const Scope& scope, const Expr& state) {
      const Expr next = step_from(property, state);
      return next == state || scope.never(select(next, !state, state));
    };
    const Expr& initial = property.initial;
    if (keeps(inside_, initial)) return initial;
    const Expr second = substitute(step_from(property, initial), loop_.on_trip(0));
    if (keeps(inside_.given(loop_.trip > 0), second))
      return select(loop_.done > 0, second, initial);

    if (const auto prefetched = delayed_until_last(property)) return *prefetched;

    const Expr raised = step_from(property, 0);
    const Expr cleared = !step_from(property, 1);
    const auto now = [&](const Expr& state) { return substitute(state, loop_.after(loop_.trip)); };
    const Expr ever = initial || on_some_trip(raised, 0);
    if (inside_.never(now(ever) && cleared)) return ever;
    const Expr throughout = initial && !on_some_trip(cleared, 0);
    if (inside_.never(!now(throughout) && raised)) return throughout;
    if (!inside_.never(raised && cleared)) return unknown(property);

    // It holds if it has not been cleared since it was last raised.
    const Binder when = loop_.scope.fresh_binder(loop_.done);
    const Expr lasting = substitute(raised, loop_.on_trip(when.variable)) &&
                         !on_some_trip(cleared, when.variable + 1);
    return throughout || loop_.between_trips().exists(when, lasting);
  }

  /// Whether the condition held on one of the trips from `first` up to `done`.
  Expr on_some_trip(const Expr& condition, const Expr& first) const {
    Binder when = loop_.scope.fresh_binder(loop_.done);
    when.start = first;
    return loop_.between_trips().exists(when, substitute(condition, loop_.on_trip(when.variable)));
  }

  const Loop& loop_;
  Scope inside_;
  std::vector<Property> properties_;
  ExprMap<Expr> conditions_;
};

}  // namespace

Loop::Loop(Scope reached, tile::OpId op)
    : scope(std::move(reached)),
      trip(scope.symbols().trip(op)),
      trips(scope.symbols().trips(op)),
      done(scope.symbols().fresh("done", {0, std::max<int64_t>(trips.range().high, 1)})) {}

Content placeholder_content(const std::string& name, const Exprs& parameters, int field_count) {
  Exprs parts;
  for (size_t i = 0; i < first_field + parts_of_field * field_count; ++i) {
    const bool is_value = i >= first_field && (i - first_field) % parts_of_field == 2;
    parts.push_back(make_placeholder(text("{}.{}", name, i), parameters,
                                     is_value ? Interval{} : Interval{0, 1}));
  }
  return unflatten(parts);
}

Content solve_recurrence(const Loop& loop, const Content& placeholder, const Content& initial,
                         const Content& step) {
  const auto field_count = static_cast<int>(placeholder.fields.size());
  const Exprs symbols = flatten(placeholder, field_count);
  const Exprs initials = flatten(initial, field_count);
  const Exprs steps = flatten(step, field_count);
  std::vector<Property> properties;
  for (size_t i = 0; i < symbols.size(); ++i) {
    Property property{placeholders_in(symbols[i]).at(0), initials[i], steps[i]};
    if (const size_t part = (i - first_field) % parts_of_field; i >= first_field && part > 0) {
      property.presence = i - part;
      property.is_value = part == 2;
    }
    properties.push_back(std::move(property));
  }
  return unflatten(Solver(loop, std::move(properties)).solve());
}

}  // namespace pavo::prover::data
