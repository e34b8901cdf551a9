// `for` over a range, and the variables that it carries from one iteration to the next.
//
// A carried variable's type is not known until the body has been read: `total = 0` may become a
// tile of floats. So the body is read with the types that the variables start with, and read again
// whenever one has to be widened or turns out not to be carriable.
#include "front/interpreter.h"
#include "front/numbers.h"

namespace pavo::front {
namespace {

/// A variable that the loop assigns, or an item of one that holds a tuple.
struct Carried {
  Object before;
  std::optional<Form> form;  ///< Empty for a tuple, and for what must stay as it was.
  std::vector<Carried> items;

  Carried(const Builder& builder, const Object& value)
      : before(value), form(form_of(builder, value)) {
    if (value.as<Tuple>() == nullptr) return;
    for (const Object& item : value.as<Tuple>()->items) items.emplace_back(builder, item);
  }

  /// Appends the numbers in `value`, which has this structure, in their carried forms.
  void flatten(Builder& builder, const Object& value, tile::Values& values) const {
    if (form) values.push_back(value_as(builder, value, *form));
    for (size_t i = 0; i < items.size(); ++i) {
      items[i].flatten(builder, value.as<Tuple>()->items[i], values);
    }
  }

  /// This structure over new values, which are appended to `values`.
  Object fresh(Builder& builder, tile::Values& values) const {
    if (form) return Tile{values.emplace_back(builder.new_value(form->dtype, form->shape))};
    if (items.empty()) return before;
    Tuple tuple;
    for (const Carried& item : items) tuple.items.push_back(item.fresh(builder, values));
    return tuple;
  }

  /// Makes room for `after`, setting `widened` if that changes a form. False if nothing can.
  bool admit(const Builder& builder, const Object& after, bool& widened) {
    if (form) {
      const std::optional<Form> next = form_of(builder, after);
      const std::optional<Form> both = next ? merge_forms(*form, *next) : std::nullopt;
      if (both && (both->dtype != form->dtype || both->shape != form->shape)) {
        form = both;
        widened = true;
      }
      return both.has_value();
    }
    if (items.empty()) return after.is(before);
    if (after.as<Tuple>() == nullptr || after.as<Tuple>()->items.size() != items.size())
      return false;
    for (size_t i = 0; i < items.size(); ++i) {
      if (!items[i].admit(builder, after.as<Tuple>()->items[i], widened)) return false;
    }
    return true;
  }
};

using CarriedVariables = std::map<std::string, Carried>;

Unusable not_carriable(const Builder& builder, const std::string& name, const Object& before,
                       const Object& after) {
  if (const auto* why = after.as<Unusable>()) return *why;
  if (form_of(builder, before) || before.as<Tuple>() != nullptr) {
    return {text("`{}` is {} before the loop on line {}, but {} after an iteration", name,
                 builder.describe(before), builder.span.line, builder.describe(after)),
            "a variable keeps its dtype and shape through a loop; convert it, or use another name"};
  }
  return {text("`{}` is {} that changes in the loop on line {}", name, before.kind_noun(),
               builder.span.line),
          "a loop carries only numbers and tiles; carry an index, and take views and slots inside "
          "the loop"};
}

/// Whether the body must be read again. What cannot be carried becomes unusable in `entry`.
bool revise(const Builder& builder, CarriedVariables& carried, const Variables& exit,
            Variables& entry) {
  bool changed = false;
  for (auto at = carried.begin(); at != carried.end();) {
    auto& [name, variable] = *at;
    if (variable.admit(builder, exit.at(name), changed)) {
      ++at;
      continue;
    }
    entry[name] = not_carriable(builder, name, variable.before, exit.at(name));
    at = carried.erase(at);
    changed = true;
  }
  return changed;
}

}  // namespace

void Interpreter::execute_loop(const Statement& statement, const Range& range) {
  at(statement.span);
  if (!literal(range.step)) {
    require(builder_, tile::Require::Reason::InRange, "the loop's step", range.step, {Integer{1}});
  }
  tile::For loop{value_as(builder_, range.start, DType::Index),
                 value_as(builder_, range.stop, DType::Index),
                 value_as(builder_, range.step, DType::Index)};

  Variables& variables = frame_.scope->variables;
  Variables entry = variables;
  std::set<std::string> counters;
  std::set<std::string> assigned;
  syntax::collect_assigned(statement.targets[0], counters);
  syntax::collect_assigned(statement.body, assigned);
  assigned.insert(counters.begin(), counters.end());
  CarriedVariables carried;
  std::vector<std::string> local;
  for (const std::string& name : assigned) {
    if (counters.contains(name) || entry.at(name).as<Unusable>() != nullptr) {
      local.push_back(name);
    } else {
      carried.emplace(name, Carried(builder_, entry.at(name)));
    }
  }

  const Builder::Checkpoint checkpoint = builder_.checkpoint();
  tile::Region body;
  do {
    builder_.roll_back(checkpoint);
    variables = entry;
    body = {{builder_.new_value(DType::Index, {})}};
    builder_.within(body, Construct::Loop, [&] {
      for (const auto& [name, variable] : carried)
        bind(name, variable.fresh(builder_, body.arguments));
      assign(statement.targets[0], Tile{body.arguments[0]});
      execute(statement.body);
    });
  } while (revise(builder_, carried, variables, entry));
  if (!builder_.in_loop() && !builder_.doubts.empty()) throw UserError(builder_.doubts.front());

  tile::Values results;
  const Variables exit = std::exchange(variables, entry);
  for (const auto& [name, variable] : carried) {
    variable.flatten(builder_, variable.before, loop.initial);
    builder_.within(body, Construct::Loop, [&, &name = name, &variable = variable] {
      variable.flatten(builder_, exit.at(name), body.yields);
    });
    bind(name, variable.fresh(builder_, results));
  }
  builder_.emit(loop, results, {body});
  for (const std::string& name : local) {
    variables[name] = Unusable{
        text("`{}` has a value only inside the loop on line {}", name, statement.span.line),
        counters.contains(name) ? "copy it to a variable that is assigned before the loop"
                                : "assign it before the loop too, since that may not run"};
  }
}

}  // namespace pavo::front
