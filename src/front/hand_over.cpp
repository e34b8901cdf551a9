#include "front/hand_over.h"

#include <algorithm>
#include <limits>
#include <set>
#include <utility>

#include "base/finding.h"
#include "base/text.h"
#include "ir/grouping.h"
#include "ir/tile_queries.h"

namespace pavo::front {
namespace {

using Cases = std::vector<TagCase>;
using Kind = TagCase::Kind;

constexpr int never = std::numeric_limits<int>::max();
constexpr int by_caller = -1;

[[noreturn]] void fail(const Span& span, std::string message, std::string hint) {
  throw UserError(FindingKind::Type, span, std::move(message), std::move(hint));
}

bool says_the_same(const TagCase& a, const TagCase& b) {
  const auto same = [](const Field& x, const Field& y) {
    return x.id == y.id && x.value == y.value;
  };
  return a.kind == b.kind && a.constant == b.constant &&
         std::ranges::equal(a.fields, b.fields, same);
}

/// What an element is if both lists hold of it. Garbage prevails, then a constant.
Cases both(const Cases& first, const Cases& second) {
  Cases result;
  for (const TagCase& a : first) {
    for (const TagCase& b : second) {
      TagCase joint = b.kind > a.kind ? b : a;
      joint.condition = a.condition && b.condition;
      if (joint.condition.is_false()) continue;
      for (const Field& field : joint.kind == Kind::Fields ? b.fields : std::vector<Field>{}) {
        if (std::ranges::count(a.fields, field.id, &Field::id) == 0) joint.fields.push_back(field);
      }
      std::ranges::sort(joint.fields, {}, &Field::id);
      const auto twin =
          std::ranges::find_if(result, [&](const TagCase& x) { return says_the_same(x, joint); });
      if (twin == result.end()) {
        result.push_back(std::move(joint));
      } else {
        twin->condition = twin->condition || joint.condition;
      }
    }
  }
  if (result.size() == 1) result[0].condition = 1;
  return result;
}

Cases over_indices(Cases cases, const Exprs& own, const Exprs& indices) {
  ExprMap<Expr> renaming;
  for (size_t axis = 0; axis < own.size(); ++axis) renaming[own[axis]] = indices[axis];
  for (TagCase& each : cases) {
    each.condition = substitute(each.condition, renaming);
    for (Field& field : each.fields) field.value = substitute(field.value, renaming);
  }
  return cases;
}

bool has_everywhere(const Cases& cases, const std::vector<Field>& fields) {
  return std::ranges::all_of(cases, [&](const TagCase& each) {
    const auto has = [&](const Field& x) {
      return std::ranges::count(each.fields, x.id, &Field::id) > 0;
    };
    return each.kind != Kind::Fields || std::ranges::all_of(fields, has);
  });
}

Cases garbage_unless(const Expr& condition) { return {{condition}, {!condition, Kind::Garbage}}; }

/// A sum has its fixed fields if it has a term, as it does where the list's first entry is listed.
Cases fixed_fields(const Promise::Terms& terms) {
  if (terms.inner) return {{}};
  ExprMap<Expr> first;
  Exprs listed;
  for (const Binder& binder : terms.binders) {
    listed.push_back(substitute(binder.start < binder.stop, first));
    first[binder.variable] = substitute(binder.start, first);
  }
  listed.push_back(substitute(terms.condition, first));
  std::vector<Field> fields = terms.fields;
  std::erase_if(fields, [&](const Field& field) {
    const auto sums = [&](const Binder& binder) { return contains(field.value, binder.variable); };
    return std::ranges::any_of(terms.binders, sums);
  });
  return {{all_of(listed), Kind::Fields, fields}, {!all_of(listed)}};
}

class HandOver {
 public:
  HandOver(const Contract& declared, std::vector<tile::Program::Step>& steps)
      : declared_(declared), steps_(steps), writers_(declared.tensors.size(), never) {}

  void run() {
    for (int step = 0; step < std::ssize(steps_); ++step) find_writes(step);
    check_outputs();
    check_names_of_places();
    check_order();
    for (int step = 0; step < std::ssize(steps_); ++step) narrow(step);
  }

 private:
  const TensorParameter& tensor(int index) const { return declared_.tensors[index]; }

  void find_writes(int step) {
    const tile::Kernel& kernel = steps_[step].kernel;
    for (const tile::Op& op : kernel.ops) {
      const std::optional<int> target = tile::written_tensor(op);
      if (!target) continue;
      int& writer = writers_[*target];
      if (writer < step) {
        fail(op.span,
             text("`{}` was already written by the launch `{}`", tensor(*target).name,
                  steps_[writer].kernel.name),
             "one launch writes each tensor; declare another with pv.scratch");
      }
      writer = step;
    }
  }

  void check_outputs() const {
    for (int index = 0; index < std::ssize(writers_); ++index) {
      const bool is_promised = std::ranges::count(declared_.promises, index, &Promise::tensor) > 0;
      if (writers_[index] != never || (tensor(index).access != Access::Out && !is_promised))
        continue;
      fail(tensor(index).span, text("no launch writes `{}`", tensor(index).name),
           "store to it under `with pv.launch(name):`, or delete it");
    }
  }

  /// A tag on scratch must not be able to pass for the data's own.
  void check_names_of_places() const {
    std::set<FieldId> of_inputs;
    for (const bool is_scratch : {false, true}) {
      for (const TensorTag& tag : declared_.tags) {
        if (tensor(tag.tensor).is_computed != is_scratch) continue;
        for (const TagCase& each : tag.cases) {
          const auto is_taken = [&](const Field& field) { return of_inputs.contains(field.id); };
          if (is_scratch &&
              (each.kind != Kind::Fields || std::ranges::any_of(each.fields, is_taken))) {
            fail(tag.span, "the tag of a scratch tensor can only add fields that no input has",
                 "say what it holds with pv.ensures, which later launches may rely on");
          }
          for (const Field& field : is_scratch ? std::vector<Field>{} : each.fields) {
            of_inputs.insert(field.id);
          }
        }
      }
    }
  }

  /// The step after which the tensor has its last value.
  int settled(int index) const { return writers_[index] == never ? by_caller : writers_[index]; }

  int settled(const Expr& expressions) const {
    int last = by_caller;
    for (const int index : tensors_in(declared_, expressions))
      last = std::max(last, settled(index));
    return last;
  }

  /// A clause can read only what keeps one value from `step` on.
  void require_settled(const Expr& expressions, int step, const Span& span) const {
    for (const int index : tensors_in(declared_, expressions)) {
      const bool changes = tensor(index).access == Access::InOut && writers_[index] != never;
      if (writers_[index] == never || (writers_[index] < step && !changes)) continue;
      fail(span,
           text("this reads `{}`, which the launch `{}` has yet to write, or changes",
                tensor(index).name, steps_[writers_[index]].kernel.name),
           "a clause can read inputs, and what is written before the tensor that it is about");
    }
  }

  void check_order() const {
    for (const Requirement& each : declared_.requirements) {
      const Expr whole = expressions_of(each);
      require_settled(whole, by_caller, each.span);
      for (const DerivedDim& derived : declared_.derived_dims) {
        if (!contains(whole, derived.dim) || tensors_in(declared_, whole).empty()) continue;
        fail(each.span,
             "a requirement on contents cannot use the number of tiles, which no caller knows",
             "state it over the program's dims");
      }
    }
    for (const TensorTag& each : declared_.tags) {
      const int step = tensor(each.tensor).is_computed ? settled(each.tensor) + 1 : by_caller;
      require_settled(expressions_of(each), step, each.span);
    }
    for (const Promise& each : declared_.promises) {
      require_settled(expressions_of(each), settled(each.tensor), each.span);
    }
    for (const Footprint& each : declared_.footprints) {
      require_settled(expressions_of(each), settled(each.tensor), each.span);
    }
    for (const Grouping& each : declared_.groupings) check_keys(each);
    const auto refuse_trusted = [&](int step, const Span& span) {
      if (steps_[step].builtin.empty()) return;
      fail(span,
           text("{} has a contract of its own, which cannot be added to", steps_[step].builtin),
           "delete this clause");
    };
    for (const Promise& each : declared_.promises) refuse_trusted(settled(each.tensor), each.span);
    for (const Footprint& each : declared_.footprints)
      refuse_trusted(settled(each.tensor), each.span);
    for (const Requirement& each : declared_.guarantees) {
      refuse_trusted(settled(expressions_of(each)), each.span);
    }
  }

  /// Nothing checks the launches of `pv.group_by`, so every key must be sure to hold a number.
  void check_keys(const Grouping& grouping) const {
    int start = settled(grouping.place);
    while (start > 0 && is_part_of(start - 1, grouping)) --start;
    require_settled(Expr::apply(tensor(grouping.keys).name, {}), start, grouping.span);
    const Cases cases = tag_of(grouping.keys, start).cases;
    if (std::ranges::count(cases, Kind::Garbage, &TagCase::kind) == 0) return;
    fail(grouping.span,
         text("some of `{}` may be unwritten or garbage", tensor(grouping.keys).name),
         "write every key; one that is -1 is left out");
  }

  bool is_part_of(int step, const Grouping& grouping) const {
    // A grouping's own tensors are declared together, so they follow its first.
    for (int index = 0; index < grouping.place; ++index) {
      if (writers_[index] == step) return false;
    }
    return !steps_[step].builtin.empty();
  }

  /// What the tensor holds when the step begins.
  TensorTag tag_of(int index, int step) const {
    const TensorParameter& parameter = tensor(index);
    TensorTag tag{parameter.span, index};
    for (size_t axis = 0; axis < parameter.shape.size(); ++axis) {
      tag.indices.push_back(Expr::variable(text("#{}.{}", parameter.name, axis)));
    }
    tag.cases = {{}};
    const auto add = [&](const Cases& cases, const Exprs& indices) {
      tag.cases = both(tag.cases, over_indices(cases, indices, tag.indices));
    };
    const bool is_written = writers_[index] < step;
    if (!is_written && parameter.access == Access::Out) tag.cases = {{1, Kind::Garbage}};
    for (const Promise& each : declared_.promises) {
      if (each.tensor == index && is_written && !each.terms) add(each.cases, each.indices);
    }
    for (const Promise& each : declared_.promises) {
      if (each.tensor != index || !is_written || !each.terms) continue;
      // A list's conditions are hard on the solver, so they are left out unless they add a field.
      const Cases fixed = fixed_fields(*each.terms);
      if (!has_everywhere(tag.cases, fixed.front().fields)) add(fixed, each.indices);
    }
    for (const TensorTag& each : declared_.tags) {
      if (each.tensor == index && is_written == parameter.is_computed)
        add(each.cases, each.indices);
    }
    if (is_written) add(garbage_unless(is_defined(index, tag.indices)), tag.indices);
    return tag;
  }

  Expr is_defined(int index, const Exprs& element) const {
    for (const Grouping& grouping : declared_.groupings) {
      if (index != grouping.row && index != grouping.column) continue;
      const Expr tile = element.back() / grouping.pad;
      return element.back() % grouping.pad <
             element_of(declared_, grouping, grouping.size, element.front(), {tile});
    }
    return is_in_footprint(declared_, index, element);
  }

  void narrow(int step) {
    Contract& contract = steps_[step].kernel.contract;
    contract.fields = declared_.fields;
    contract.tags.clear();
    for (int index = 0; index < std::ssize(writers_); ++index) {
      TensorParameter& parameter = contract.tensors[index];
      parameter.is_computed |= writers_[index] < step;
      for (int later = step + 1; later < std::ssize(steps_) && writers_[index] == step; ++later) {
        parameter.is_handed_on |= tile::touches_tensor(steps_[later].kernel, index);
      }
      if (parameter.access == Access::Out) continue;
      TensorTag tag = tag_of(index, step);
      const auto says = [](const TagCase& x) {
        return x.kind != Kind::Fields || !x.fields.empty();
      };
      if (std::ranges::any_of(tag.cases, says)) contract.tags.push_back(std::move(tag));
    }
    const auto is_foreign = [&](const auto& clause) { return writers_[clause.tensor] != step; };
    std::erase_if(contract.promises, is_foreign);
    std::erase_if(contract.footprints, is_foreign);
    std::erase_if(contract.groupings, [&](const Grouping& x) { return settled(x.place) >= step; });
    for (const Requirement& guarantee : std::exchange(contract.guarantees, {})) {
      const int last = settled(expressions_of(guarantee));
      if (last <= step)
        (last == step ? contract.guarantees : contract.established).push_back(guarantee);
    }
  }

  const Contract& declared_;
  std::vector<tile::Program::Step>& steps_;
  std::vector<int> writers_;  ///< The step that writes each tensor.
};

}  // namespace

void hand_over(const Contract& declared, std::vector<tile::Program::Step>& steps) {
  HandOver(declared, steps).run();
}

}  // namespace pavo::front
