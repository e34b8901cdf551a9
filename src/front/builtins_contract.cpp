// Dims, generic dtypes, and the clauses that state invariants.
#include <algorithm>
#include <cctype>

#include "front/builtins.h"
#include "front/claims.h"
#include "front/generics.h"
#include "front/views.h"
#include "ir/offsets.h"

namespace pavo::front {
namespace {

bool is_identifier(const std::string& name) {
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c >= 0x80;
  };
  return !name.empty() && std::isdigit(static_cast<unsigned char>(name[0])) == 0 &&
         std::all_of(name.begin(), name.end(), allowed);
}

const std::string& dim_name(const Builder& builder, const Object& name) {
  if (name.as<String>() == nullptr || !is_identifier(name.as<String>()->value)) {
    builder.fail("a dim's name must be a string that holds one identifier",
                 "write pv.dims(\"M\", \"N\")");
  }
  return name.as<String>()->value;
}

Object declare_dim(Builder& builder, const std::string& name, int least) {
  const Expr dim = Expr::variable(name, {least, largest_dim});
  for (const auto& [earlier, span] : builder.declared_dims) {
    if (earlier.name() != dim.name()) continue;
    if (earlier.range() == dim.range()) return Integer{earlier};
    throw UserError(
        Finding{FindingKind::Type,
                builder.span,
                text("the dim `{}` is declared twice, with different minimums", dim.name()),
                "declare it once and import it, or rename one",
                {{span, "it is also declared here"}}});
  }
  builder.declared_dims.emplace_back(dim, builder.span);
  return Integer{dim};
}

Object dims(const Call& call) {
  if (call.builder.mode != Mode::Module || call.rest.empty()) {
    call.builder.fail("dims are declared by name, at the top level of a file",
                      "write M, N = pv.dims(\"M\", \"N\") above the kernel");
  }
  if (call.has("values") && call.has("min")) {
    call.fail("min", "a dim has either `values` or a `min`", "delete one of them");
  }
  Tuple result;
  for (const Object& name : call.rest) {
    const std::string& word = dim_name(call.builder, name);
    result.items.push_back(call.has("values")
                               ? declare_generic(call.builder, word, call.shape("values"))
                               : declare_dim(call.builder, word, call.constant("min", 0, 1)));
  }
  return result.items.size() == 1 ? result.items[0] : result;
}

Object dtypes(const Call& call) {
  const Object name = call["name"];
  const bool named = name.as<String>() != nullptr && is_identifier(name.as<String>()->value);
  const auto is_dtype = [](const Object& each) { return each.as<ElementType>() != nullptr; };
  if (call.builder.mode != Mode::Module || !named || !std::ranges::all_of(call.rest, is_dtype)) {
    call.builder.fail("pv.dtypes takes a name and then dtypes, at the top level of a file",
                      R"(write F = pv.dtypes("F", pv.f16, pv.bf16) above the kernel)");
  }
  std::vector<int64_t> values;
  for (const Object& each : call.rest) values.push_back(dtype_value(each.as<ElementType>()->dtype));
  return declare_generic(call.builder, name.as<String>()->value, std::move(values));
}

Object make_tag(const Call& call) {
  TagCase result;
  for (const auto& [name, value, span] : call.keywords) {
    const Override place(call.builder.span, span);
    result.fields.push_back({call.builder.field(name), contract_expr(call.builder, value)});
  }
  std::sort(result.fields.begin(), result.fields.end(),
            [](const Field& a, const Field& b) { return a.id < b.id; });
  return Tags{{result}};
}

void refuse_searches(const Call& call, const Requirement& clause) {
  for (const Expr& use : collect(expressions_of(clause), Expr::Kind::Apply)) {
    if (searched_offsets(call.builder.kernel.contract, use) == nullptr) continue;
    call.fail("condition", "a requirement cannot search offsets",
              "loop over the sequences, and then over `range(cu[b], cu[b + 1])`");
  }
}

std::vector<Requirement> stated_clauses(const Call& call) {
  require_top_level(call.builder);
  std::vector<Requirement> clauses = claims_of(call.builder, call["condition"]).clauses;
  for (Requirement& clause : clauses) {
    refuse_searches(call, clause);
    clause.span = call.builder.span;
    clause.source = call.syntax.children.at(1).source;
  }
  return clauses;
}

Object add_requirement(const Call& call) {
  for (const Requirement& clause : stated_clauses(call)) {
    call.builder.kernel.contract.requirements.push_back(clause);
  }
  return {};
}

Object add_speciality(const Call& call) {
  if (call.builder.kernel.fallback.empty()) {
    call.builder.fail("pv.handles needs a kernel for the launches that it turns away",
                      "write @pv.kernel(fallback=other), or use pv.requires");
  }
  for (Requirement& clause : stated_clauses(call)) {
    if (!clause.binders.empty() || !collect(clause.condition, Expr::Kind::Apply).empty()) {
      call.fail("condition", "pv.handles cannot read a tensor or use `all`",
                "compare dims, constants and scalar parameters");
    }
    if (clause.condition.is_false()) throw Declined();
    clause.falls_back = true;
    if (!clause.condition.is_true()) call.builder.kernel.contract.requirements.push_back(clause);
  }
  return {};
}

/// The tensor that a clause is about, which must be a whole parameter without the given access.
int subject_of(const Call& call, Access refused, const char* rule, const char* hint) {
  const Object subject = call["tensor"];
  const auto* view = subject.as<View>();
  if (view == nullptr || view->memory.space != tile::Space::Global || !is_whole(*view) ||
      call.builder.kernel.contract.tensors[view->memory.index].access == refused) {
    call.fail("tensor", rule, hint);
  }
  require_top_level(call.builder);
  return view->memory.index;
}

Object call_in_contract(const Call& call, std::string_view name, const Objects& values,
                        std::string_view each) {
  const Object function = call[name];
  const auto* closure = function.as<Closure>();
  if (closure == nullptr) {
    call.fail(name,
              text("`{}` must be a function, but is {}", name, call.builder.describe(function)),
              text("write a lambda with one parameter for each {}", each));
  }
  size_t required = 0;
  bool variadic = false;
  for (const syntax::Parameter& parameter : *closure->parameters) {
    required += parameter.default_value || parameter.variadic ? 0 : 1;
    variadic = variadic || parameter.variadic;
  }
  if (values.size() < required || (values.size() > closure->parameters->size() && !variadic)) {
    call.fail(
        name,
        text("{} takes {} parameter(s), but needs {}", closure->name, required, values.size()),
        text("give it one for each {}", each));
  }
  Arguments arguments;
  for (const Object& value : values) arguments.push_back({"", value});
  const Override mode(call.builder.mode, Mode::Contract);
  return call.interpreter.inline_call(*closure, arguments, call.builder.span.caller);
}

/// Calls the clause's function on one new variable for each axis of the tensor.
Object describe_elements(const Call& call, int tensor, Exprs& indices) {
  const Object function = call["function"];
  const auto* closure = function.as<Closure>();
  Objects values;
  for (size_t axis = 0; axis < call.builder.kernel.contract.tensors[tensor].shape.size(); ++axis) {
    const bool named = closure != nullptr && axis < closure->parameters->size();
    indices.push_back(call.builder.bound_variable(named ? (*closure->parameters)[axis].name : "i"));
    values.emplace_back(Integer{indices.back()});
  }
  return call_in_contract(call, "function", values, "axis of the tensor");
}

/// In a program a tag may name the places in a scratch tensor.
int subject_of_tag(const Call& call) {
  const Object subject = call["tensor"];
  const auto* view = subject.as<View>();
  const bool is_scratch = view != nullptr && view->memory.space == tile::Space::Global &&
                          call.builder.kernel.contract.tensors[view->memory.index].is_computed;
  return subject_of(call, is_scratch ? Access::In : Access::Out,
                    "only a whole pv.In or pv.InOut parameter can be tagged",
                    "tag the tensor that the data comes from; tags follow the data");
}

Object add_tag(const Call& call) {
  Builder& builder = call.builder;
  TensorTag tag{builder.span, subject_of_tag(call)};
  for (const TensorTag& earlier : builder.kernel.contract.tags) {
    if (earlier.tensor != tag.tensor) continue;
    call.fail("tensor", text("this tensor was already tagged on line {}", earlier.span.line),
              "give all of its fields in one pv.Tag");
  }
  tag.cases = cases_of(builder, describe_elements(call, tag.tensor, tag.indices));
  builder.kernel.contract.tags.push_back(tag);
  return {};
}

Promise::Terms promised_terms(const Call& call, const Terms& terms) {
  const std::vector<TagCase> cases = cases_of(call.builder, terms.element);
  if (cases.size() != 1 || cases[0].kind != TagCase::Kind::Fields) {
    call.fail("function", "each term of the list must be one pv.Tag",
              "leave terms out with `if` at the end of the comprehension");
  }
  const std::string over = call.string("over", "sum");
  if (over != "sum" && over != "max" && over != "min") {
    call.fail("over", text("there are no terms over \"{}\"", over),
              "use \"sum\", \"max\" or \"min\"");
  }
  using Over = Promise::Over;
  return {terms.binders, terms.condition, cases[0].fields,
          over == "sum"   ? Over::Sum
          : over == "max" ? Over::Max
                          : Over::Min,
          call.flag("inner")};
}

Object add_guarantee(const Call& call) {
  Builder& builder = call.builder;
  require_top_level(builder);
  if (call["tensor"].as<View>() != nullptr || call.has("over") || call.flag("inner")) {
    builder.fail("`ensures` needs a tensor and a function, or a condition alone",
                 "write pv.ensures(y, lambda i: pv.Tag(i=i)) or pv.ensures(all(... for ...))");
  }
  Contract& contract = builder.kernel.contract;
  for (Requirement& clause : claims_of(builder, call["tensor"]).clauses) {
    clause.span = builder.span;
    clause.source = call.syntax.children.at(1).source;
    std::set<Access> accesses;
    for (const int tensor : tensors_in(contract, expressions_of(clause))) {
      accesses.insert(contract.tensors[tensor].access);
    }
    if (!accesses.contains(Access::Out) || accesses.contains(Access::InOut)) {
      call.fail("tensor", "this condition must read an integer `Out` tensor, and no `InOut`",
                "state facts about the inputs with pv.requires");
    }
    contract.guarantees.push_back(clause);
  }
  return {};
}

Object add_footprint(const Call& call) {
  Builder& builder = call.builder;
  constexpr const char* rule = "`writes` is about a whole pv.Out parameter or scratch tensor";
  constexpr const char* hint = "a kernel may leave any part of a pv.InOut alone";
  subject_of(call, Access::InOut, rule, hint);
  Footprint footprint{builder.span, subject_of(call, Access::In, rule, hint)};
  if (const Footprint* earlier = footprint_of(builder.kernel.contract, footprint.tensor)) {
    call.fail("tensor", text("line {} already says what is written of it", earlier->span.line),
              "join the two conditions");
  }
  footprint.condition =
      !!contract_expr(builder, describe_elements(call, footprint.tensor, footprint.indices));
  builder.kernel.contract.footprints.push_back(footprint);
  return {};
}

Object add_promise(const Call& call) {
  if (!call.has("function")) return add_guarantee(call);
  Builder& builder = call.builder;
  Promise promise{
      builder.span,
      subject_of(call, Access::In, "`ensures` is about a whole pv.Out or pv.InOut parameter",
                 "check values inside the kernel with pv.assert_tags")};
  const Object result = describe_elements(call, promise.tensor, promise.indices);
  if (const auto* terms = result.as<Terms>()) {
    promise.terms = promised_terms(call, *terms);
  } else if (result.as<Tuple>() != nullptr || call.has("over") || call.flag("inner")) {
    call.fail("function", "the terms must be listed by a comprehension over ranges",
              "write [pv.Tag(...) for k in range(K)]");
  } else {
    promise.cases = cases_of(builder, result);
  }
  builder.kernel.contract.promises.push_back(promise);
  return {};
}

Object assert_tags(const Call& call) {
  Builder& builder = call.builder;
  if (call.rest.empty())
    builder.fail("this assertion is about nothing", "list tiles after the predicate");
  tile::AssertTags op;
  Objects tags;
  for (const Object& given : call.rest) {
    const bool in_memory = given.as<View>() != nullptr || given.as<Gather>() != nullptr;
    const Object operand = in_memory ? load(builder, given) : given;
    const Form form = number_form(builder, operand);
    op.shape = broadcast_shapes(builder, op.shape, form.shape);
    op.operands.push_back(value_as(builder, operand, form.dtype));
    tags.emplace_back(OperandTags{static_cast<int>(tags.size())});
  }
  for (ValueId& operand : op.operands) operand = with_rank(builder, operand, op.shape.size());
  {
    const Override assertion(builder.assertion, &op);
    op.predicate = !!contract_expr(builder, call_in_contract(call, "predicate", tags, "operand"));
  }
  for (const Expr& variable : collect(op.predicate, Expr::Kind::Variable)) {
    if (builder.scalars.contains(variable))
      op.captures.push_back({variable, builder.scalars.at(variable)});
  }
  for (tile::AssertTags::Capture& capture : op.captures) {
    if (builder.dtype(capture.value) == DType::Bool) continue;
    capture.value = value_as(builder, Tile{capture.value}, DType::Index);
  }
  builder.emit(op);
  return {};
}

constexpr Builtin table[] = {
    {Owner::Pavo, "dims", "*names, min=, values=", dims},
    {Owner::Pavo, "dtypes", "name, *dtypes", dtypes},
    {Owner::Pavo, "Tag", "**fields", make_tag},
    {Owner::Pavo, "requires", "?condition", add_requirement},
    {Owner::Pavo, "handles", "?condition", add_speciality},
    {Owner::Pavo, "tag", "tensor, function", add_tag},
    {Owner::Pavo, "ensures", "?tensor, function=, *, over=, inner=", add_promise},
    {Owner::Pavo, "writes", "tensor, function", add_footprint},
    {Owner::Pavo, "assert_tags", "predicate, *tiles", assert_tags},
};

}  // namespace

std::span<const Builtin> contract_builtins() { return table; }

}  // namespace pavo::front
