#include "verify/data/sum_recurrence.h"

#include <algorithm>

namespace pavo::prover::data {
namespace {

class Solver {
 public:
  Solver(const Loop& loop, const SumRecurrence& recurrence) : loop_(loop), given_(recurrence) {}

  std::optional<Sums> solve() {
    const Sums& step = given_.step;
    Sums result;
    result.beside = unroll(given_.initial.beside, step.beside, Hole::Part::Beside);
    result.nested =
        unroll(given_.initial.nested, with_beside(step.nested, result.beside), Hole::Part::Nested);
    if (std::any_of(step.open.begin(), step.open.end(), [&](const Sum& x) { return is_open(x); })) {
      result.open = {accumulate(given_.initial.open.at(0), step.open.at(0))};
    } else {
      const Sums last = substitute(Sums{step.open}, loop_.on_trip(loop_.done - 1));
      result.open = choose(loop_.done > 0, last, Sums{given_.initial.open}).open;
    }
    for (const auto* list : {&result.open, &result.beside, &result.nested}) {
      for (const Sum& sum : *list) solved_ = solved_ && !is_own(sum) && !is_open(sum);
    }
    return solved_ ? std::optional(result) : std::nullopt;
  }

 private:
  /// A hole of this loop, and not of one around it.
  bool is_own(const Repeated& item) const {
    return item.hole && item.hole->carried.name() == given_.carried.name();
  }

  bool is_open(const Sum& sum) const {
    return std::any_of(sum.families.begin(), sum.families.end(),
                       [&](const Family& family) { return is_own(family); });
  }

  bool is_plain(const Repeated& item, Hole::Part part) const {
    return item.binders.empty() && item.hole == Hole{part, given_.carried};
  }

  /// Fills the holes for sums that stood beside the carried value until a merge nested them.
  std::vector<Sum> with_beside(const std::vector<Sum>& nested,
                               const std::vector<Sum>& beside) const {
    std::vector<Sum> result;
    for (const Sum& sum : nested) {
      if (!is_own(sum) || sum.hole->part != Hole::Part::Beside ||
          !(beside.empty() || is_plain(sum, Hole::Part::Beside))) {
        result.push_back(sum);
        continue;
      }
      std::vector<Sum> filled = substitute(Sums{.beside = beside}, loop_.after(loop_.trip)).beside;
      restrict(filled, sum.guard);
      append(result, filled);
    }
    return result;
  }

  /// The list after `done` trips, each of which keeps it where the hole's guard holds, and adds the
  /// other items of `step`. Holes of any other form are left in.
  template <typename Item>
  std::vector<Item> unroll(std::vector<Item> initial, std::vector<Item> step, Hole::Part part) {
    Expr kept = 0;
    Expr twice = 0;
    std::erase_if(step, [&](const Item& item) {
      if (!is_plain(item, part)) return false;
      twice = twice || (kept && item.guard);
      kept = kept || item.guard;
      return true;
    });
    // Holding a sum twice changes nothing, but holding a term twice does.
    solved_ = solved_ && (part != Hole::Part::Terms || loop_.inside().never(twice));
    if (initial.empty() && step.empty()) return {};
    if (kept.is_false()) {
      restrict(initial, loop_.done <= 0);
      for (Item& item : step) item = substitute(item, loop_.on_trip(loop_.done - 1));
      restrict(step, loop_.done > 0);
    } else {
      const Expr lost = loop_.inside().settle(!kept && !given_.nothing_to_lose);
      const Binder when = loop_.scope.fresh_binder(loop_.done);
      restrict(initial, survives(lost, 0));
      for (Item& item : step) item = substitute(item, loop_.on_trip(when.variable));
      repeat(step, when);
      restrict(step, survives(lost, when.variable + 1));
    }
    append(initial, step);
    return initial;
  }

  Expr survives(const Expr& lost, const Expr& first_trip) const {
    Binder later = loop_.scope.fresh_binder(loop_.done);
    later.start = first_trip;
    return !loop_.between_trips().exists(later, substitute(lost, loop_.on_trip(later.variable)));
  }

  Sum accumulate(const Sum& initial, const Sum& step) {
    Sum sum = initial;
    sum.over.insert(step.over.begin(), step.over.end());
    std::vector<Family> added = step.families;
    for (Family& family : added) family.through.insert(sum.over.begin(), sum.over.end());
    sum.families = unroll(initial.families, added, Hole::Part::Terms);
    for (const Family& hole : step.families) {
      if (!is_own(hole)) continue;
      for (Family& family : sum.families) add_gains(hole, family);
    }
    return sum;
  }

  /// Scaling the running sum gives its terms the factor's fields that they lack.
  void add_gains(const Family& hole, Family& family) const {
    const Family now = substitute(family, loop_.after(loop_.trip));
    Fields gained;
    for (const auto& [id, state] : hole.fields) {
      const Expr offered = hole.guard && state.present;
      if (loop_.inside().never(offered && now.guard && !field_of(now.fields, id).present)) continue;
      const Binder when = loop_.scope.fresh_binder(loop_.done);
      const Assignment then = loop_.on_trip(when.variable);
      const Expr gains = substitute(offered && now.guard, then);
      // The first such trip gives the value. An unknown function stands for it.
      const Assignment first = loop_.on_trip(
          loop_.scope.unknown({gains, loop_.done}, when.variable.range(), {when.variable}));
      gained[id] = {loop_.between_trips().exists(when, gains), substitute(state.mixed, first),
                    substitute(state.value, first)};
    }
    gain(family, gained);
  }

  const Loop& loop_;
  const SumRecurrence& given_;
  bool solved_ = true;
};

}  // namespace

std::optional<Sums> solve_recurrence(const Loop& loop, const SumRecurrence& recurrence) {
  return Solver(loop, recurrence).solve();
}

}  // namespace pavo::prover::data
