#include "verify/data/image.h"

#include <algorithm>
#include <numeric>

#include "verify/data/inverse.h"
#include "verify/moment.h"

namespace pavo::prover::data {
namespace {

using Kind = Expr::Kind;

bool mentions(const Expr& expr, const Binders& binders) {
  return std::any_of(binders.begin(), binders.end(),
                     [&](const Binder& binder) { return contains(expr, binder.variable); });
}

/// An image seen at the level of tiles: each value is `size * tile + the rest`, where the tile's
/// number depends on the outer binders, in any way, and the rest does not.
struct Tiling {
  Binders outer;
  Exprs tiles;
  Binders numbers;  ///< A variable for each of `tiles`, from 0 to how many there should be.
  Binders inner;
  Exprs values;  ///< Over `numbers` and `inner`.
};

std::optional<Tiling> tiling_of(const Scope& scope, const Image& image, const Exprs& limits) {
  Tiling tiling;
  Expr count = 1;
  for (const Binder& binder : image.binders) {
    const bool in_values = std::any_of(image.values.begin(), image.values.end(),
                                       [&](const Expr& x) { return mentions(x, {binder}); });
    const bool outer =
        in_values && !binder.stop.is_constant() && !mentions(binder.stop, image.binders);
    (outer ? tiling.outer : tiling.inner).push_back(binder);
    if (outer) count = count * (binder.stop - binder.start);
  }
  for (size_t axis = 0; axis < image.values.size(); ++axis) {
    const Expr& value = image.values[axis];
    const bool several = value.kind() == Kind::Sum;
    const Exprs terms = several ? value.operands() : Exprs{value};
    Expr part = 0;
    int64_t size = 0;
    for (size_t i = 0; i < terms.size(); ++i) {
      if (!mentions(terms[i], tiling.outer)) continue;
      if (mentions(terms[i], tiling.inner)) return std::nullopt;
      const int64_t coefficient = several ? value.coefficients()[i] : 1;
      part = part + terms[i] * coefficient;
      size = std::gcd(size, coefficient);
    }
    tiling.values.push_back(value);
    if (size == 0) continue;
    const Expr number = scope.symbols().fresh("tile");
    tiling.tiles.push_back(part / size);
    tiling.numbers.push_back({number, 0, limits.empty() ? count : ceil_div(limits[axis], size)});
    tiling.values.back() = value - part + number * size;
  }
  Expr wanted = 1;
  for (const Binder& number : tiling.numbers) wanted = wanted * number.stop;
  if (tiling.tiles.empty() || !scope.always(wanted <= count)) return std::nullopt;
  return tiling;
}

/// Distinct values of the outer binders give distinct tiles, among no more tiles than there are
/// such values. So they give every tile.
bool is_permutation(const Scope& scope, const Tiling& tiling) {
  const Expr exists = in_bounds(tiling.outer);
  const Assignment numbered = assign(variables_of(tiling.numbers), tiling.tiles);
  if (!scope.never(exists && !in_bounds(tiling.numbers, numbered))) return false;
  const Image tiles{tiling.outer, exists, tiling.tiles};
  Assignment renaming;
  return scope.never(repeats(scope.symbols(), tiles, renamed(scope.symbols(), tiles, renaming)));
}

/// A condition that new variables can meet whenever the image does not give the target, found by
/// counting tiles where the order in which they are visited is too tangled to invert.
Expr missed_by_counting(const Scope& scope, const Image& image, const Exprs& target,
                        const Exprs& limits) {
  const std::optional<Tiling> tiling = tiling_of(scope, image, limits);
  if (!tiling || !is_permutation(scope, *tiling)) return 1;
  Binders unknowns = tiling->numbers;
  unknowns.insert(unknowns.end(), tiling->inner.begin(), tiling->inner.end());
  Assignment instance = invert(scope.symbols(), unknowns, tiling->values, target, image.guard);
  const Assignment chosen = rename(scope.symbols(), variables_of(tiling->outer));
  for (auto& [variable, value] : instance) value = substitute(value, chosen);
  instance.insert(chosen.begin(), chosen.end());

  // Each tile in range has its instance, for which `chosen` stands.
  const Exprs numbers = substitute(variables_of(tiling->numbers), instance);
  const Expr is_its_instance =
      in_bounds(tiling->outer, chosen) && all_equal(substitute(tiling->tiles, chosen), numbers);
  const Expr nonempty = all_of([&] {
    Exprs each;
    for (const Binder& binder : tiling->outer) each.push_back(binder.start < binder.stop);
    return each;
  }());
  return implies(nonempty && in_bounds(tiling->numbers, instance), is_its_instance) &&
         !gives(image, instance, target);
}

/// Whether a divisor or a choice depends on the binders, which makes an inverse hard to confirm.
bool is_tangled(const Image& image) {
  for (const Expr& value : image.values) {
    for (const Kind kind : {Kind::Div, Kind::Mod}) {
      for (const Expr& division : collect(value, kind)) {
        if (mentions(division.operands()[1], image.binders)) return true;
      }
    }
  }
  return false;
}

/// Whether the image has a sum with `inner.stop * outer + inner` in it.
bool counts_on(const Image& image, const Binder& outer, const Binder& inner) {
  if (!outer.start.is(0) || !inner.start.is(0) || !outer.stop.is_constant() ||
      !inner.stop.is_constant() || outer.variable.is_constant() || inner.stop.value() < 2)
    return false;
  const auto weight = [](const Expr& sum, const Binder& binder) {
    const auto found = std::ranges::find(sum.operands(), binder.variable);
    return found == sum.operands().end() ? 0 : sum.coefficients()[found - sum.operands().begin()];
  };
  Exprs parts = image.values;
  parts.push_back(image.guard);
  return std::ranges::any_of(parts, [&](const Expr& part) {
    return std::ranges::any_of(collect(part, Kind::Sum), [&](const Expr& sum) {
      const int64_t step = weight(sum, inner);
      return std::abs(step) == 1 && weight(sum, outer) == step * inner.stop.value();
    });
  });
}

/// With a new binder in the place of `outer`, and without `inner`.
Image joined(Symbols& symbols, Image image, size_t outer, size_t inner) {
  const Expr tile = image.binders[outer].variable;
  const Expr element = image.binders[inner].variable;
  const Expr size = image.binders[inner].stop;
  const Expr stop = image.binders[outer].stop * size;
  const Expr whole = symbols.fresh("whole", {0, std::max<int64_t>(0, stop.value() - 1)});
  const Assignment digits = {{tile, whole / size}, {element, whole % size}};
  const auto over_whole = [&](const Expr& expr) {
    const Expr direct = substitute(expr, {{element, whole - size * tile}});
    return contains(direct, tile) ? substitute(expr, digits) : direct;
  };
  for (Expr& value : image.values) value = over_whole(value);
  Exprs conditions = image.guard.kind() == Kind::And ? image.guard.operands() : Exprs{image.guard};
  for (Expr& condition : conditions) condition = over_whole(condition);
  image.binders[outer] = {whole, 0, stop};
  image.binders.erase(image.binders.begin() + static_cast<ptrdiff_t>(inner));
  return {substitute(image.binders, digits), all_of(conditions), image.values};
}

}  // namespace

bool has_digits(const Image& image) {
  const auto by_constant = [](const Expr& each) { return each.operands()[1].is_constant(); };
  return std::ranges::any_of(image.values, [&](const Expr& value) {
    return std::ranges::any_of(collect(value, Kind::Mod), by_constant);
  });
}

Image untiled(Symbols& symbols, Image image) {
  for (size_t inner = image.binders.size(); inner-- > 0;) {
    for (size_t outer = 0; outer < inner; ++outer) {
      if (!counts_on(image, image.binders[outer], image.binders[inner])) continue;
      image = joined(symbols, std::move(image), outer, inner);
      break;
    }
  }
  return image;
}

Expr gives(const Image& image, const Assignment& instance, const Exprs& target) {
  return in_bounds(image.binders, instance) && substitute(image.guard, instance) &&
         all_equal(substitute(image.values, instance), target);
}

Image renamed(Symbols& symbols, const Image& image, Assignment& renaming) {
  renaming.merge(rename(symbols, variables_of(image.binders)));
  return {substitute(image.binders, renaming), substitute(image.guard, renaming),
          substitute(image.values, renaming)};
}

Expr collide(const Image& first, const Image& second) {
  const Expr same = all_equal(first.values, second.values);
  if (same.is_false()) return 0;
  // The parts of an unrolled loop differ in their remainders, and there are many pairs of them.
  for (size_t i = 0; i < first.values.size(); ++i) {
    for (const int64_t period : first.values[i].coefficients()) {
      if (period > 1 && equal(first.values[i] % period, second.values[i] % period).is_false())
        return 0;
    }
  }
  return first.guard && second.guard && same;
}

Expr repeats(Symbols& symbols, const Image& image, const Image& twin) {
  // Only the binders may have been renamed, or else the values are another function of them.
  const Assignment renaming = assign(variables_of(image.binders), variables_of(twin.binders));
  if (substitute(image.values, renaming) == twin.values &&
      exact_inverse(symbols, image.binders, image.values, twin.values))
    return 0;
  return collide(image, twin) &&
         !all_equal(variables_of(image.binders), variables_of(twin.binders));
}

Expr escapes_inverse(Symbols& symbols, const Image& image, const Assignment& renaming) {
  Exprs target;
  for (const Expr& value : image.values) target.push_back(symbols.fresh("target", value.range()));
  const Assignment inverse = invert(symbols, image.binders, image.values, target);
  const Exprs variables = variables_of(image.binders);
  const Exprs guesses = substitute(variables, inverse);
  const auto is_circular = [&](const Expr& guess) { return mentions(guess, image.binders); };
  if (substitute(guesses, renaming) != guesses || std::ranges::any_of(guesses, is_circular))
    return 1;
  return in_bounds(image.binders) && image.guard &&
         !all_equal(substitute(guesses, assign(target, image.values)), variables);
}

Expr missed(const Scope& scope, const std::vector<Image>& images, const Exprs& target,
            const Exprs& limits) {
  const auto by_inverse = [&](const Image& image) {
    return !gives(image, invert(scope.symbols(), image.binders, image.values, target, image.guard),
                  target);
  };
  const auto by_counting = [&](const Image& image) {
    return missed_by_counting(scope, image, target, limits);
  };
  Expr condition = 1;
  for (const bool first_try : {true, false}) {
    for (const Image& image : images) {
      condition =
          condition && (is_tangled(image) == first_try ? by_counting(image) : by_inverse(image));
    }
    if (scope.never(condition)) break;
  }
  return condition;
}

}  // namespace pavo::prover::data
