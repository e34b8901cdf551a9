// `if`, conditional expressions, `and` and `or`, where the condition is known only at run time.
#include <algorithm>
#include <array>

#include "front/arithmetic.h"
#include "front/claims.h"
#include "front/interpreter.h"

namespace pavo::front {
namespace {

/// Whether the operations may as well run when their arm is not taken.
bool is_cheap_and_harmless(const tile::Kernel& kernel, const tile::Region& region) {
  return std::all_of(region.ops.begin(), region.ops.end(), [&](tile::OpId id) {
    const tile::Op& op = kernel.op(id);
    return (op.as<tile::Constant>() || op.as<tile::Dimension>() || op.as<tile::ThreadId>() ||
            op.as<tile::Map>()) &&
           kernel.value(op.results[0]).shape.empty();
  });
}

/// Joins what two arms leave behind: with a tile::If, or with selects if the arms need no guard.
class Join {
 public:
  Join(Builder& builder, Object condition, std::array<tile::Region, 2> arms)
      : builder_(builder), condition_(std::move(condition)), arms_(std::move(arms)) {
    flat_ = is_cheap_and_harmless(builder.kernel, arms_[0]) &&
            is_cheap_and_harmless(builder.kernel, arms_[1]);
    if (!flat_) return;
    for (const tile::Region& arm : arms_) builder.splice(arm);
  }

  /// Empty if no one value can stand for both.
  std::optional<Object> merge(const Object& then, const Object& otherwise) {
    if (then.is(otherwise)) return then;
    if (then.as<Tuple>() != nullptr && otherwise.as<Tuple>() != nullptr) {
      return merge_tuples(then.as<Tuple>()->items, otherwise.as<Tuple>()->items);
    }
    if (auto claim = choose_in_contract(builder_, condition_, then, otherwise)) return claim;
    const std::optional<Form> first = form_of(builder_, then);
    const std::optional<Form> second = form_of(builder_, otherwise);
    const std::optional<Form> form = first && second ? merge_forms(*first, *second) : std::nullopt;
    if (!form) return std::nullopt;
    if (flat_) return selected(then, otherwise, form->dtype == DType::Bool);
    for (const size_t arm : {0, 1}) {
      builder_.within(arms_[arm], Construct::Branch, [&] {
        arms_[arm].yields.push_back(value_as(builder_, arm == 0 ? then : otherwise, *form));
      });
    }
    results_.push_back(builder_.new_value(form->dtype, form->shape));
    return Tile{results_.back()};
  }

  void finish() {
    if (flat_) return;
    builder_.emit(tile::If{value_as(builder_, condition_, DType::Bool)}, results_,
                  {arms_[0], arms_[1]});
  }

 private:
  std::optional<Object> merge_tuples(const Objects& then, const Objects& otherwise) {
    if (then.size() != otherwise.size()) return std::nullopt;
    Tuple result;
    for (size_t i = 0; i < then.size(); ++i) {
      std::optional<Object> item = merge(then[i], otherwise[i]);
      if (!item) return std::nullopt;
      result.items.push_back(*item);
    }
    return result;
  }

  bool is_condition(const Object& object) const {
    if (object.as<Tile>() != nullptr && condition_.as<Tile>() != nullptr) {
      return object.as<Tile>()->id == condition_.as<Tile>()->id;
    }
    return object.as<Integer>() != nullptr && condition_.as<Integer>() != nullptr &&
           object.as<Integer>()->value == condition_.as<Integer>()->value;
  }

  Object selected(const Object& then, const Object& otherwise, bool bools) {
    if (bools && is_condition(otherwise))
      return elementwise(builder_, Function::And, {otherwise, then});
    if (bools && is_condition(then)) return elementwise(builder_, Function::Or, {then, otherwise});
    return elementwise(builder_, Function::Select, {condition_, then, otherwise});
  }

  Builder& builder_;
  Object condition_;
  std::array<tile::Region, 2> arms_;
  tile::Values results_;
  bool flat_ = false;
};

const char* merge_hint(const Builder& builder, const Object& then, const Object& otherwise) {
  return form_of(builder, then) && form_of(builder, otherwise)
             ? "give both the same dtype and shape"
             : "only numbers and tiles can depend on a run-time condition; choose the index, and "
               "take the view afterwards";
}

Unusable unmergeable(const Builder& builder, const std::string& name, const Object& then,
                     const Object& otherwise) {
  if (then.as<Unusable>() != nullptr || otherwise.as<Unusable>() != nullptr) {
    return {text("`{}` has a value on only some paths through the `if` on line {}", name,
                 builder.span.line),
            "assign it before the `if`, or in both branches"};
  }
  return {text("`{}` is {} or {}, depending on the `if` on line {}", name, builder.describe(then),
               builder.describe(otherwise), builder.span.line),
          merge_hint(builder, then, otherwise)};
}

}  // namespace

void Interpreter::execute_if(const Statement& statement) {
  const Object condition = truth(builder_, evaluate(statement.value));
  if (const std::optional<int64_t> known = literal(condition)) {
    return execute(*known != 0 ? statement.body : statement.otherwise);
  }
  at(statement.span);
  Variables& variables = frame_.scope->variables;
  Variables after_then = variables;
  std::array<tile::Region, 2> arms;
  builder_.within(arms[0], Construct::Branch, [&] { execute(statement.body); });
  variables.swap(after_then);
  builder_.within(arms[1], Construct::Branch, [&] { execute(statement.otherwise); });

  Join join(builder_, condition, std::move(arms));
  for (const auto& [name, then] : after_then) {
    const Object otherwise = variables.at(name);
    const std::optional<Object> merged = join.merge(then, otherwise);
    bind(name, merged ? *merged : unmergeable(builder_, name, then, otherwise));
  }
  join.finish();
}

Object Interpreter::choose(const Object& condition, const Thunk& then, const Thunk& otherwise) {
  if (const std::optional<int64_t> known = literal(condition)) {
    return *known != 0 ? then() : otherwise();
  }
  std::array<tile::Region, 2> arms;
  Object first;
  Object second;
  builder_.within(arms[0], Construct::Branch, [&] { first = then(); });
  builder_.within(arms[1], Construct::Branch, [&] { second = otherwise(); });
  Join join(builder_, condition, std::move(arms));
  const std::optional<Object> merged = join.merge(first, second);
  if (!merged) {
    builder_.fail(text("this is {} or {}, depending on a run-time condition",
                       builder_.describe(first), builder_.describe(second)),
                  merge_hint(builder_, first, second));
  }
  join.finish();
  return *merged;
}

}  // namespace pavo::front
