#include "front/claims.h"

#include "front/arithmetic.h"
#include "front/views.h"

namespace pavo::front {

void require_top_level(const Builder& builder) {
  if (builder.program && builder.program->in_launch) {
    builder.fail("this belongs to the whole program, so it cannot be inside a launch",
                 "move it above `with pv.launch(...):`");
  }
  if (builder.mode == Mode::Device && builder.enclosing.empty()) return;
  builder.fail("a contract clause cannot be inside a loop, a run-time branch or another clause",
               "move it above the grid loop; check tiles inside the loop with pv.assert_tags");
}

Expr contract_expr(const Builder& builder, const Object& object) {
  const auto* integer = object.as<Integer>();
  if (integer == nullptr) {
    builder.fail(text("a contract needs an integer here, but this is {}", builder.describe(object)),
                 "it may use integer arithmetic on dims, integer parameters and integer inputs");
  }
  if (builder.mode != Mode::Module) builder.check_dims(integer->value);
  return integer->value;
}

Object input_contents(Builder& builder, const Gather& element) {
  const View& view = element.view;
  const TensorParameter* tensor = view.memory.space == tile::Space::Global
                                      ? &builder.kernel.contract.tensors[view.memory.index]
                                      : nullptr;
  if (tensor == nullptr || is_float(tensor->dtype) || !view.clips.empty()) {
    builder.fail(text("a contract cannot read this part of {}", quoted_name(builder, view.memory)),
                 "it can read only elements of inputs that hold integers or bools");
  }
  if (builder.program) builder.program->nameless.erase(view.memory.index);
  Exprs indices;
  for (const Object& origin : view.origin) indices.push_back(contract_expr(builder, origin));
  for (size_t i = 0; i < view.axes.size(); ++i) {
    Expr& index = indices[view.axes[i].along];
    index = index + contract_expr(builder, element.indices[i]);
  }
  return Integer{Expr::apply(tensor->name, indices, range_of(tensor->dtype)),
                 tensor->dtype == DType::Bool};
}

void refuse_reads_of_outputs(const Contract& contract, const Expr& expressions, const Span& span) {
  for (const int tensor : tensors_in(contract, expressions)) {
    if (contract.tensors[tensor].access != Access::Out) continue;
    throw UserError(FindingKind::Type, span,
                    text("a contract cannot read this part of `{}`", contract.tensors[tensor].name),
                    "nothing has written it yet; only `pv.ensures(condition)` reads an output");
  }
}

Expr add_binder(Builder& builder, Terms& terms, const std::string& name, const Range& range) {
  const Expr start = contract_expr(builder, range.start);
  const Expr stop = contract_expr(builder, range.stop);
  const Expr step = contract_expr(builder, range.step);
  Expr variable = builder.bound_variable(name);
  if (step.is(1)) {
    terms.binders.push_back({variable, start, stop});
    return variable;
  }
  const bool rises = (step > 0).is_true();
  if (!rises && !(step < 0).is_true()) {
    builder.fail("the sign of this range's step is not known", "step by a constant or a dim");
  }
  terms.binders.push_back(
      {variable, 0, rises ? ceil_div(stop - start, step) : ceil_div(start - stop, -step)});
  return start + variable * step;
}

Claims claims_of(Builder& builder, const Object& object) {
  if (const auto* claims = object.as<Claims>()) return *claims;
  if (object.as<Terms>() != nullptr || object.as<Tuple>() != nullptr) {
    builder.fail("a list is not a condition", "wrap it in all(...)");
  }
  return {{{{}, {}, {}, !!contract_expr(builder, object)}}};
}

Claims both_claims(Claims first, const Claims& second) {
  first.clauses.insert(first.clauses.end(), second.clauses.begin(), second.clauses.end());
  return first;
}

Claims all_terms(Builder& builder, const Terms& terms) {
  Claims claims = claims_of(builder, terms.element);
  for (Requirement& clause : claims.clauses) {
    clause.binders.insert(clause.binders.begin(), terms.binders.begin(), terms.binders.end());
    clause.condition = implies(terms.condition, clause.condition);
  }
  return claims;
}

std::vector<TagCase> cases_of(const Builder& builder, const Object& object) {
  if (const auto* tags = object.as<Tags>()) return tags->cases;
  const std::optional<double> constant = literal_real(object);
  if (!constant) {
    builder.fail(text("expected a tag, but this is {}", builder.describe(object)),
                 "give pv.Tag(field=...), a constant such as -pv.inf, or pv.garbage");
  }
  return {{1, TagCase::Kind::Constant, {}, *constant}};
}

std::optional<Object> choose_in_contract(Builder& builder, const Object& condition,
                                         const Object& then, const Object& otherwise) {
  if (condition.as<Integer>() == nullptr) return std::nullopt;
  const Expr holds = condition.as<Integer>()->value;
  if (then.as<Claims>() != nullptr && otherwise.as<Integer>() != nullptr &&
      otherwise.as<Integer>()->value == holds) {
    return both_claims(claims_of(builder, condition), *then.as<Claims>());  // `a and all(...)`.
  }
  const std::pair<const Object&, Expr> arms[] = {{then, holds}, {otherwise, !holds}};
  if (then.as<Claims>() != nullptr || otherwise.as<Claims>() != nullptr) {
    Claims claims;
    for (const auto& [arm, taken] : arms) {
      claims = both_claims(claims, all_terms(builder, {{}, taken, arm}));
    }
    return claims;
  }
  const auto is_tag = [&](const Object& arm) {
    return arm.as<Tags>() != nullptr ||
           (builder.mode == Mode::Contract && arm.as<Real>() != nullptr);
  };
  const auto could_be_tag = [&](const Object& arm) { return is_tag(arm) || literal_real(arm); };
  if (!(is_tag(then) || is_tag(otherwise)) || !could_be_tag(then) || !could_be_tag(otherwise)) {
    return std::nullopt;
  }
  builder.check_dims(holds);
  Tags tags;
  for (const auto& [arm, taken] : arms) {
    for (TagCase& option : cases_of(builder, arm)) {
      option.condition = taken && option.condition;
      if (!option.condition.is_false()) tags.cases.push_back(std::move(option));
    }
  }
  return tags;
}

}  // namespace pavo::front
