#include "front/builder.h"

#include <algorithm>

#include "ir/tile_queries.h"

namespace pavo::front {
namespace {

constexpr size_t most_operations = 200'000;
constexpr int64_t largest_tile = int64_t{1} << 20;
constexpr size_t highest_rank = 8;

std::optional<Function> function_of(Expr::Kind kind) {
  switch (kind) {
    case Expr::Kind::Product: return Function::Mul;
    case Expr::Kind::Div: return Function::FloorDiv;
    case Expr::Kind::Mod: return Function::Mod;
    case Expr::Kind::Min: return Function::Min;
    case Expr::Kind::Max: return Function::Max;
    case Expr::Kind::BitAnd: return Function::And;
    case Expr::Kind::BitOr: return Function::Or;
    case Expr::Kind::BitXor: return Function::Xor;
    default: return std::nullopt;
  }
}

}  // namespace

std::string spell(const Shape& shape) {
  return text("({}{})", join(shape), shape.size() == 1 ? "," : "");
}

bool Builder::in_loop() const {
  return std::find(enclosing.begin(), enclosing.end(), Construct::Loop) != enclosing.end();
}

void Builder::fail(std::string message, std::string hint, FindingKind kind) const {
  throw UserError(kind, span, std::move(message), std::move(hint));
}

std::string Builder::describe(const Object& object) const {
  if (const auto* integer = object.as<Integer>()) {
    if (!integer->value.is_constant()) return text("`{}`", to_string(integer->value));
    if (integer->is_bool) return integer->value.is_true() ? "True" : "False";
    return text("the integer {}", integer->value.value());
  }
  if (const auto* real = object.as<Real>()) return text("the float {:#}", real->value);
  if (const auto* tuple = object.as<Tuple>()) return text("a tuple of {}", tuple->items.size());
  if (const auto* type = object.as<ElementType>()) return text("the dtype {}", name(type->dtype));
  if (const auto* value = object.as<Tile>()) {
    if (shape(value->id).empty()) return text("a run-time {} scalar", name(dtype(value->id)));
    return text("a tile {}[{}]", name(dtype(value->id)), join(shape(value->id)));
  }
  if (const auto* view = object.as<View>()) {
    return text("a view {}[{}] of {} memory", name(tile::dtype_of(kernel, view->memory)),
                join(view->axes, ", ",
                     [](const View::Axis& axis) {
                       return axis.length.is_none() ? to_string(axis.extent) : "?";
                     }),
                view->memory.space == tile::Space::Global ? "global" : "shared");
  }
  return object.kind_noun();
}

ValueId Builder::new_value(DType dtype, Shape shape) {
  int64_t elements = 1;
  for (const int64_t extent : shape) {
    elements = std::min(elements * std::min(extent, largest_tile + 1), largest_tile + 1);
  }
  if (elements > largest_tile || shape.size() > highest_rank) {
    fail(text("a tile of shape {} is too large: the limit is {} elements in {} axes", spell(shape),
              largest_tile, highest_rank),
         "loop over smaller ones", FindingKind::Resource);
  }
  kernel.values.push_back({dtype, std::move(shape)});
  return static_cast<ValueId>(kernel.values.size() - 1);
}

tile::OpId Builder::emit(tile::Action action, tile::Values results,
                         std::vector<tile::Region> regions) {
  if (mode == Mode::Module) {
    fail("this needs a running kernel, but is outside one",
         "constants may use only numbers, dims, tuples and dtypes; move this into the kernel");
  }
  if (mode == Mode::Contract) {
    fail("a contract cannot use floats, tiles or other run-time values",
         "it may use integer arithmetic on dims, integer parameters and integer inputs");
  }
  if (!tile::is_arithmetic(action)) require_launch("this operation");
  if (kernel.grid != absent && enclosing.empty() && (!program || program->in_launch)) {
    fail("this code is after the grid loop, where nothing runs", "move it into the loop");
  }
  if (kernel.ops.size() >= most_operations) {
    fail(text("this kernel has more than {} operations", most_operations),
         "loop with `range` in place of pv.static_range or recursion", FindingKind::Resource);
  }
  kernel.ops.push_back({std::move(action), span, std::move(results), std::move(regions)});
  region_->ops.push_back(static_cast<tile::OpId>(kernel.ops.size() - 1));
  return region_->ops.back();
}

ValueId Builder::emit_value(tile::Action action, DType dtype, Shape shape) {
  const ValueId result = new_value(dtype, std::move(shape));
  emit(std::move(action), {result});
  return result;
}

void Builder::within(tile::Region& region, Construct construct, const std::function<void()>& fill) {
  const Override place(region_, &region);
  const Override keep_span(span, span);
  enclosing.push_back(construct);
  fill();
  enclosing.pop_back();
}

void Builder::splice(const tile::Region& region) {
  region_->ops.insert(region_->ops.end(), region.ops.begin(), region.ops.end());
}

Builder::Checkpoint Builder::checkpoint() const {
  return {kernel.ops.size(), kernel.values.size(), kernel.buffers.size(), region_->ops.size(),
          doubts.size()};
}

void Builder::roll_back(const Checkpoint& checkpoint) {
  kernel.ops.resize(checkpoint.ops);
  kernel.values.resize(checkpoint.values);
  kernel.buffers.resize(checkpoint.buffers);
  region_->ops.resize(checkpoint.placed);
  doubts.resize(checkpoint.doubts);
  narrowings.erase(narrowings.lower_bound(static_cast<tile::OpId>(checkpoint.ops)),
                   narrowings.end());
}

void Builder::require_launch(std::string_view what) const {
  if (!program || program->in_launch) return;
  fail(text("{} is outside the program's launches, where only arithmetic on scalars can be", what),
       "move it under `with pv.launch(name):`");
}

void Builder::check_dims(const Expr& expr) const {
  const Exprs& dims = kernel.contract.dims;
  for (const Expr& variable : collect(expr, Expr::Kind::Variable)) {
    const bool is_bound = variable.name().find('\'') != std::string::npos;
    const std::vector<ScalarParameter>& parameters = kernel.contract.scalars;
    const auto is_it = [&](const ScalarParameter& scalar) { return scalar.variable() == variable; };
    if (is_bound || scalars.contains(variable) ||
        std::any_of(parameters.begin(), parameters.end(), is_it))
      continue;
    if (std::find(dims.begin(), dims.end(), variable) != dims.end()) continue;
    fail(text("the dim `{}` is in no tensor's shape, so a launch cannot know it", variable.name()),
         "use it in a tensor parameter's type, or pass it as a `pv.i32` parameter");
  }
}

ValueId Builder::index_value(const Expr& expr) {
  if (mode == Mode::Device) check_dims(expr);
  ExprMap<ValueId> done;
  return translate(expr, done);
}

ValueId Builder::bool_value(const Expr& expr) {
  if (mode == Mode::Device) check_dims(expr);
  ExprMap<ValueId> done;
  return translate_condition(expr, done);
}

ValueId Builder::scalar_map(Function function, tile::Values operands, DType dtype) {
  return emit_value(tile::Map{function, std::move(operands)}, dtype, {});
}

ValueId Builder::translate(const Expr& expr, ExprMap<ValueId>& done) {
  if (expr.is_constant()) return emit_value(tile::Constant{expr.value()}, DType::Index, {});
  if (const auto found = done.find(expr); found != done.end()) return found->second;
  const Exprs variables = collect(expr, Expr::Kind::Variable);
  const Exprs& operands = expr.operands();
  ValueId result = absent;
  if (mode != Mode::Device || std::none_of(variables.begin(), variables.end(),
                                           [&](const Expr& x) { return scalars.contains(x); })) {
    result = emit_value(tile::Dimension{expr}, DType::Index, {});
  } else if (expr.kind() == Expr::Kind::Variable) {
    result = scalar_map(Function::Convert, {scalars.at(expr)}, DType::Index);
  } else if (expr.is_condition()) {
    result = scalar_map(Function::Convert, {translate_condition(expr, done)}, DType::Index);
  } else if (expr.kind() == Expr::Kind::Sum) {
    result = translate_sum(expr, done);
  } else if (expr.kind() == Expr::Kind::Select) {
    result = scalar_map(Function::Select,
                        {translate_condition(operands[0], done), translate(operands[1], done),
                         translate(operands[2], done)},
                        DType::Index);
  } else if (expr.kind() == Expr::Kind::Pow2) {
    result = scalar_map(Function::ShiftLeft,
                        {translate(1, done), translate(min(max(operands[0], 0), 62), done)},
                        DType::Index);
  } else {
    result = translate(operands.at(0), done);
    for (size_t i = 1; i < operands.size(); ++i) {
      result = scalar_map(function_of(expr.kind()).value(), {result, translate(operands[i], done)},
                          DType::Index);
    }
  }
  return done[expr] = result;
}

ValueId Builder::translate_sum(const Expr& expr, ExprMap<ValueId>& done) {
  ValueId total = expr.value() == 0 ? absent : translate(expr.value(), done);
  for (size_t i = 0; i < expr.operands().size(); ++i) {
    ValueId term = translate(expr.operands()[i], done);
    const int64_t coefficient = expr.coefficients()[i];
    if (coefficient != 1) {
      term = scalar_map(Function::Mul, {term, translate(coefficient, done)}, DType::Index);
    }
    total = total == absent ? term : scalar_map(Function::Add, {total, term}, DType::Index);
  }
  return total;
}

ValueId Builder::translate_condition(const Expr& expr, ExprMap<ValueId>& done) {
  if (expr.is_constant()) return emit_value(tile::Constant{expr.is(0) ? 0 : 1}, DType::Bool, {});
  const Exprs& operands = expr.operands();
  const auto compare = [&](Function function, const Expr& left, const Expr& right) {
    return scalar_map(function, {translate(left, done), translate(right, done)}, DType::Bool);
  };
  if (!expr.is_condition()) return compare(Function::NotEqual, expr, 0);
  if (expr.kind() == Expr::Kind::NonNegative) return compare(Function::LessEqual, 0, operands[0]);
  if (expr.kind() == Expr::Kind::IsZero) return compare(Function::Equal, operands[0], 0);
  ValueId result = translate_condition(operands[0], done);
  if (expr.kind() == Expr::Kind::Not) return scalar_map(Function::Not, {result}, DType::Bool);
  const Function function = expr.kind() == Expr::Kind::And ? Function::And : Function::Or;
  for (size_t i = 1; i < operands.size(); ++i) {
    result = scalar_map(function, {result, translate_condition(operands[i], done)}, DType::Bool);
  }
  return result;
}

Expr Builder::bound_variable(const std::string& name) {
  // No range: the simplifier would fold `k // 64` over range(64) and hide that it depends on k.
  const int uses = ++bound_names_[name];
  return Expr::variable(uses == 1 ? name + "'" : text("{}'{}", name, uses));
}

FieldId Builder::field(const std::string& name) {
  std::vector<std::string>& fields = kernel.contract.fields;
  const auto id =
      static_cast<size_t>(std::find(fields.begin(), fields.end(), name) - fields.begin());
  if (id == fields.size()) fields.push_back(name);
  return static_cast<FieldId>(id);
}

}  // namespace pavo::front
