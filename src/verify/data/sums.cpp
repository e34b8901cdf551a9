#include "verify/data/sums.h"

#include <algorithm>

namespace pavo::prover::data {
namespace {

void substitute_in_place(Repeated& item, const Assignment& values) {
  item.binders = substitute(item.binders, values);
  item.guard = substitute(item.guard, values);
  if (item.hole) item.hole->carried = substitute(item.hole->carried, values);
}

template <typename Item>
std::vector<Item> substitute_all(const std::vector<Item>& items, const Assignment& values) {
  std::vector<Item> result;
  for (const Item& item : items) result.push_back(substitute(item, values));
  restrict(result, 1);
  return result;
}

bool same_binders(const Repeated& a, const Repeated& b) {
  return a.hole == b.hole && std::equal(a.binders.begin(), a.binders.end(), b.binders.begin(),
                                        b.binders.end(), [](const Binder& x, const Binder& y) {
                                          return x.variable == y.variable && x.start == y.start &&
                                                 x.stop == y.stop;
                                        });
}

bool same_but_for_guard(const Family& a, const Family& b) {
  return same_binders(a, b) && a.fields == b.fields && a.through == b.through;
}

bool same_but_for_guard(const Sum& a, const Sum& b) {
  return same_binders(a, b) && a.function == b.function && a.over == b.over &&
         std::equal(a.families.begin(), a.families.end(), b.families.begin(), b.families.end(),
                    [](const Family& x, const Family& y) {
                      return x.guard == y.guard && same_but_for_guard(x, y);
                    });
}

/// What both sides have in common is listed once, or every `if` would double the list.
template <typename Item>
std::vector<Item> choose_items(const Expr& test, std::vector<Item> then,
                               std::vector<Item> otherwise) {
  for (Item& item : then) {
    const auto twin = std::find_if(otherwise.begin(), otherwise.end(), [&](const Item& other) {
      return same_but_for_guard(item, other);
    });
    item.guard = select(test, item.guard, twin == otherwise.end() ? 0 : twin->guard);
    if (twin != otherwise.end()) otherwise.erase(twin);
  }
  restrict(otherwise, !test);
  append(then, otherwise);
  restrict(then, 1);
  return then;
}

}  // namespace

bool Sum::has_hole() const {
  return std::any_of(families.begin(), families.end(),
                     [](const Family& family) { return family.hole.has_value(); });
}

const Sum* Sums::open_sum(Function function) const {
  const auto found = std::find_if(open.begin(), open.end(),
                                  [&](const Sum& sum) { return sum.function == function; });
  return found == open.end() ? nullptr : &*found;
}

size_t Sums::size() const {
  size_t families = 0;
  for (const auto* list : {&open, &beside, &nested}) {
    for (const Sum& sum : *list) families += sum.families.size();
  }
  return families;
}

Family substitute(const Family& family, const Assignment& values) {
  Family result = family;
  substitute_in_place(result, values);
  result.fields = substitute(family.fields, values);
  return result;
}

Sum substitute(const Sum& sum, const Assignment& values) {
  Sum result = sum;
  substitute_in_place(result, values);
  result.families = substitute_all(sum.families, values);
  return result;
}

Sums substitute(const Sums& sums, const Assignment& values) {
  if (values.empty()) return sums;
  return {substitute_all(sums.open, values), substitute_all(sums.beside, values),
          substitute_all(sums.nested, values)};
}

Sums with_fresh_binders(Symbols& symbols, const Sums& sums) {
  Exprs variables;
  for (const auto* list : {&sums.open, &sums.beside, &sums.nested}) {
    for (const Sum& sum : *list) {
      append(variables, variables_of(sum.binders));
      for (const Family& family : sum.families) append(variables, variables_of(family.binders));
    }
  }
  return substitute(sums, rename(symbols, variables));
}

Sums choose(const Expr& test, const Sums& then, const Sums& otherwise) {
  Sums result{.beside = choose_items(test, then.beside, otherwise.beside),
              .nested = choose_items(test, then.nested, otherwise.nested)};
  for (const Function function : {Function::Add, Function::Max, Function::Min}) {
    const Sum* a = then.open_sum(function);
    const Sum* b = otherwise.open_sum(function);
    if (a == nullptr && b == nullptr) continue;
    Sum either = a != nullptr ? *a : *b;
    either.guard = select(test, a != nullptr ? a->guard : 0, b != nullptr ? b->guard : 0);
    if (a != nullptr && b != nullptr) {
      either.over.insert(b->over.begin(), b->over.end());
      either.families = choose_items(test, a->families, b->families);
    }
    result.open.push_back(std::move(either));
  }
  restrict(result.open, 1);
  return result;
}

void gain(Family& family, const Fields& factor) {
  for (const auto& [id, theirs] : factor) {
    const FieldState own = field_of(family.fields, id);
    family.fields[id] = {own.present || theirs.present,
                         select(own.present, own.mixed, theirs.mixed),
                         select(own.present, own.value, theirs.value)};
  }
}

}  // namespace pavo::prover::data
