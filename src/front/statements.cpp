// Statements, other than run-time branches and loops.
#include <algorithm>

#include "front/arithmetic.h"
#include "front/interpreter.h"
#include "front/scratch.h"
#include "front/views.h"

namespace pavo::front {
namespace {

using syntax::Expression;
using syntax::Statement;

std::set<std::string> assigned_by(const Statement& statement) {
  std::set<std::string> names;
  for (const Expression& target : statement.targets) syntax::collect_assigned(target, names);
  syntax::collect_assigned(statement.body, names);
  return names;
}

void name_after_variable(tile::Kernel& kernel, const std::string& variable, const Object& value) {
  const auto offer = [](std::string& name, const std::string& candidate) {
    if (name.empty()) name = candidate;
  };
  if (const auto* tile = value.as<Tile>()) offer(kernel.values[tile->id].name, variable);
  if (const auto* slot = value.as<Slot>()) offer(kernel.values[slot->value].name, variable);
  if (const auto* view = value.as<View>(); view && view->memory.space == tile::Space::Shared) {
    offer(kernel.buffers[view->memory.index].name, variable);
  }
  if (const auto* barriers = value.as<Barriers>())
    offer(kernel.barriers[barriers->array].name, variable);
  if (const auto* pipe = value.as<Pipe>(); pipe && kernel.pipes[pipe->index].name.empty()) {
    kernel.pipes[pipe->index].name = variable;
    for (const auto& [name, buffer] : pipe->buffers) {
      kernel.buffers[buffer].name = variable + "." + name;
    }
  }
}

}  // namespace

void Interpreter::execute(const syntax::Block& block) {
  for (const Statement& statement : block) {
    if (frame_.returned) return;
    try {
      execute(statement);
    } catch (const ExprOverflow& overflow) {
      builder_.fail(overflow.what(), "use smaller constants");
    }
  }
}

void Interpreter::execute(const Statement& statement) {
  const Override<int> level = descend(statement.span);
  at(statement.span);
  switch (statement.kind) {
    case Statement::Kind::Evaluate: {
      const Object value = evaluate(statement.value);
      if (value.as<BuiltinFunction>() != nullptr || value.as<Closure>() != nullptr) {
        builder_.fail("this names a function, but does not call it", "add `()`");
      }
      if (value.as<LaunchBlock>() != nullptr) {
        builder_.fail("a launch does nothing by itself", "write `with pv.launch(name):`");
      }
      if (value.as<RoleBlock>() != nullptr) {
        builder_.fail("a role does nothing by itself", "write `with pv.role(...):`");
      }
      return;
    }
    case Statement::Kind::Assign: {
      const Object value = evaluate(statement.value);
      for (const Expression& target : statement.targets) assign(target, value);
      return;
    }
    case Statement::Kind::Define: {
      const std::string& name = statement.targets[0].text;
      return bind(name, make_closure(name, statement.parameters, &statement.body, nullptr));
    }
    case Statement::Kind::Augment: return execute_augment(statement);
    case Statement::Kind::If: return execute_if(statement);
    case Statement::Kind::For: return execute_for(statement);
    case Statement::Kind::With: return execute_with(statement);
    case Statement::Kind::Return: return execute_return(statement);
    case Statement::Kind::Assert: return execute_assert(statement);
    case Statement::Kind::Continue:
      builder_.fail("`continue` can only be the whole body of an `if` directly in the grid loop",
                    "put the rest of the loop's body under an `if`", FindingKind::Syntax);
    case Statement::Kind::Pass: return;
    default: throw InternalError("a kernel has a statement of host code");
  }
}

void Interpreter::bind(const std::string& name, const Object& value) {
  name_after_variable(builder_.kernel, name, value);
  name_scratch(builder_, name, value);
  frame_.scope->variables[name] = value;
}

void Interpreter::assign(const Expression& target, const Object& value) {
  if (target.kind == Expression::Kind::Name) return bind(target.text, value);
  if (target.kind == Expression::Kind::Subscript) {
    const Object place = evaluate_place(target);
    if (place.as<View>() == nullptr && place.as<Gather>() == nullptr) {
      builder_.fail("tiles and tuples cannot be changed in place",
                    "make a new tile with pv.where, or keep the data in pv.shared memory");
    }
    builder_.emit(store_operands(builder_, place, value));
    return;
  }
  at(target.span);
  const bool iterable = value.as<Tuple>() != nullptr || value.as<Range>() != nullptr;
  const Objects items = iterable ? items_of(value) : Objects{};
  if (!iterable || items.size() != target.children.size()) {
    builder_.fail(
        text("cannot unpack {} into {} names", builder_.describe(value), target.children.size()),
        "give one name for each value");
  }
  for (size_t i = 0; i < items.size(); ++i) assign(target.children[i], items[i]);
}

void Interpreter::execute_augment(const Statement& statement) {
  const Expression& target = statement.targets[0];
  const Object place = evaluate_place(target);
  const bool in_memory = target.kind == Expression::Kind::Subscript &&
                         (place.as<View>() != nullptr || place.as<Gather>() != nullptr);
  const Object before = in_memory ? load(builder_, place) : place;
  const Object operand = evaluate(statement.value);
  at(statement.span);
  const Object after = binary(builder_, statement.op, before, operand);
  if (!in_memory) return assign(target, after);
  at(target.span);
  builder_.emit(store_operands(builder_, place, after));
}

void Interpreter::execute_assert(const Statement& statement) {
  const std::optional<int64_t> holds = literal(truth(builder_, evaluate(statement.value)));
  at(statement.span);
  if (!holds) {
    builder_.fail("`assert` needs a condition that is known at compile time",
                  "state facts about dims and inputs with pv.requires(...)");
  }
  if (*holds != 0) return;
  builder_.fail(statement.message.empty() ? "this assertion is false" : statement.message,
                "choose constants for which the assertion holds");
}

void Interpreter::execute_return(const Statement& statement) {
  if (builder_.enclosing.size() > frame_.enclosing) {
    builder_.fail(
        "cannot return from inside a run-time branch, loop or role",
        "assign the result, or put the remaining code under an `if`, and return at the end");
  }
  Object value = evaluate(statement.value);
  frame_.returned = std::move(value);
  at(statement.span);
}

void Interpreter::execute_for(const Statement& statement) {
  const Object iterable = evaluate(statement.value);
  if (const auto* items = iterable.as<GridItems>()) return execute_grid(statement, items->grid);
  if (const auto* range = iterable.as<Range>()) return execute_loop(statement, *range);
  for (const Object& item : items_of(iterable)) {
    if (frame_.returned) return;
    assign(statement.targets[0], item);
    execute(statement.body);
  }
}

void Interpreter::execute_grid(const Statement& statement, const tile::Grid& grid) {
  at(statement.span);
  builder_.require_launch("this grid loop");
  if (!builder_.enclosing.empty() || builder_.cluster) {
    builder_.fail("a kernel has one grid loop, outside all other loops and conditions",
                  "give one pv.grid several extents, or write a second kernel");
  }
  builder_.cluster = grid.cluster;
  Variables& variables = frame_.scope->variables;
  const std::set<std::string> assigned = assigned_by(statement);
  const auto forget_assigned = [&](bool all) {
    for (const std::string& name : assigned) {
      if (!all && variables[name].as<Unusable>() != nullptr) continue;
      variables[name] = Unusable{
          text("`{}` is assigned in the grid loop, whose items cannot pass values on", name),
          "give the value inside the loop a name of its own"};
    }
  };
  forget_assigned(false);
  tile::Region body;
  builder_.within(body, Construct::Grid, [&] {
    Tuple item;
    for (size_t axis = 0; axis < grid.extents.size(); ++axis) {
      body.arguments.push_back(builder_.new_value(DType::Index, {}));
      item.items.emplace_back(Tile{body.arguments.back()});
    }
    assign(statement.targets[0], item.items.size() == 1 ? item.items[0] : item);
    for (const Statement& inner : statement.body) execute_in_grid(inner);
  });
  builder_.kernel.grid = builder_.emit(grid, {}, {body});
  forget_assigned(true);
}

void Interpreter::execute_in_grid(const Statement& statement) {
  const bool skips = statement.kind == Statement::Kind::If && statement.otherwise.empty() &&
                     statement.body.at(0).kind == Statement::Kind::Continue;
  try {
    if (!skips) return execute(statement);
    const Object condition = truth(builder_, evaluate(statement.value));
    at(statement.span);
    if (literal(condition) != 0)
      builder_.emit(tile::Skip{value_as(builder_, condition, DType::Bool)});
  } catch (const ExprOverflow& overflow) {
    builder_.fail(overflow.what(), "use smaller constants");
  }
}

void Interpreter::execute_launch(const Statement& statement, const LaunchBlock& launch) {
  at(statement.span);
  if (!statement.targets.empty()) builder_.fail("a launch has no value", "delete the `as`");
  ProgramReading& program = builder_.program.value();
  if (program.in_launch || !builder_.enclosing.empty()) {
    builder_.fail("a launch cannot be inside another, or in a run-time loop or branch",
                  "a program's launches run one after another");
  }
  // A launch may use a tensor's name, and the readings that skip it must come to the same names.
  program.nameless.clear();
  const Variables before = frame_.scope->variables;
  if (program.passed == program.wanted) {
    builder_.kernel.span = builder_.span;
    const Override inside(program.in_launch, true);
    execute(statement.body);
    if (frame_.returned) builder_.fail("cannot return from inside a launch", "return after it");
    program.launch = launch;
    program.launch_builtin = program.builtin;
    program.operations = builder_.kernel.body.ops.size();
  }
  ++program.passed;
  // Whether a launch is read or skipped must make no difference to the rest.
  frame_.scope->variables = before;
  for (const std::string& name : assigned_by(statement)) {
    frame_.scope->variables[name] =
        Unusable{text("`{}` is assigned in the launch \"{}\", and ends with it", name, launch.name),
                 "give it another name there, or pass data on in a pv.scratch tensor"};
  }
}

void Interpreter::execute_with(const Statement& statement) {
  const Object manager = evaluate(statement.value);
  if (const auto* launch = manager.as<LaunchBlock>()) return execute_launch(statement, *launch);
  const auto* block = manager.as<RoleBlock>();
  if (block == nullptr) {
    builder_.fail(text("`with` needs a role, but this is {}", builder_.describe(manager)),
                  "write `with pv.role(name, warps=...):`");
  }
  at(statement.span);
  if (builder_.enclosing != std::vector{Construct::Grid}) {
    builder_.fail("a role must be directly inside the grid loop",
                  "move loops and conditions inside the role");
  }
  tile::Region body{{builder_.new_value(DType::Index, {})}};
  builder_.within(body, Construct::Role, [&] {
    for (const Expression& target : statement.targets) assign(target, Tile{body.arguments[0]});
    execute(statement.body);
  });
  builder_.emit(block->role, {}, {body});
  for (const std::string& name : assigned_by(statement)) {
    frame_.scope->variables[name] =
        Unusable{text("`{}` is assigned in the role \"{}\", so only its warps have it", name,
                      block->role.name),
                 "compute it before the roles or in each of them, or send it through a pipe"};
  }
}

}  // namespace pavo::front
