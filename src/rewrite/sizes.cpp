#include "rewrite/sizes.h"

#include <algorithm>

namespace pavo::rewriting {
namespace {

std::vector<Expression*> mutable_items(Expression& expression) {
  std::vector<Expression*> items;
  for (const Expression* item : items_of(expression))
    items.push_back(const_cast<Expression*>(item));
  return items;
}

bool is_sum(const Expression& expression) {
  return is_binary(expression, Operator::Add) || is_binary(expression, Operator::Subtract);
}

bool is_extreme(const Expression& expression) {
  return expression.kind == Kind::Call &&
         (print(expression.children[0]) == "min" || print(expression.children[0]) == "max");
}

template <typename Item>
void extend(std::vector<Item>& list, const std::vector<Item>& more) {
  list.insert(list.end(), more.begin(), more.end());
}

/// The names that the parameters' types and the contract's clauses read.
Names contract_names(const Draft& draft) {
  Names names;
  for (const syntax::Parameter& parameter : draft.kernel.parameters) {
    if (parameter.annotation) names.merge(reads(*parameter.annotation));
  }
  for (const Statement& statement : draft.kernel.body) {
    if (calls(statement, "requires") || calls(statement, "tag") || calls(statement, "ensures")) {
      names.merge(reads(statement));
    }
  }
  return names;
}

}  // namespace

Sizes::Sizes(Draft& draft) : draft_(draft) {
  visit(draft.kernel.body);
  join_namesakes();
  freeze_what_reaches_values();
}

Sizes::Size Sizes::make(int64_t value) {
  classes_.push_back({static_cast<Size>(classes_.size()), value});
  return classes_.back().parent;
}

Sizes::Size Sizes::root(Size size) {
  while (classes_[size].parent != size) size = classes_[size].parent;
  return size;
}

void Sizes::join(Size first, Size second) {
  if (same(first, second) || value(first) != value(second)) return;
  Class& kept = classes_[root(first)];
  Class& merged = classes_[root(second)];
  kept.steps = kept.steps || merged.steps;
  kept.cuts_grid = kept.cuts_grid || merged.cuts_grid;
  kept.is_frozen = kept.is_frozen || merged.is_frozen;
  kept.is_joined = true;
  merged.parent = kept.parent;
}

Sizes::Axes Sizes::broadcast(Axes first, const Axes& second) {
  if (first.size() < second.size()) return broadcast(second, first);
  for (size_t i = 0; i < second.size(); ++i) {
    Size& own = first[first.size() - second.size() + i];
    if (value(own) == 1) own = second[i];
    if (value(second[i]) != 1) join(own, second[i]);
  }
  return first;
}

Sizes::Size Sizes::written(Expression& number) {
  if (const auto found = occurrences_.find(&number); found != occurrences_.end())
    return found->second;
  const Size size = make(draft_.integer(number).value_or(0));
  if (number.kind == Kind::Integer || number.kind == Kind::Name) {
    occurrences_[&number] = size;
    classes_[size].is_frozen = draft_.subject().given.contains(number.text);
  } else {
    // `x.shape[0]` follows whatever `x` becomes.
    classes_[size].is_frozen = print(number).find(".shape") == std::string::npos;
  }
  return size;
}

Sizes::Axes Sizes::written_shape(Expression& shape) {
  Axes axes;
  const Expression& value = draft_.resolved(shape);
  if (value.kind == Kind::Attribute && value.text == "shape") return axes_of(value.children[0]);
  if (value.kind != Kind::Tuple) return {written(shape)};
  for (Expression* extent : mutable_items(const_cast<Expression&>(value)))
    axes.push_back(written(*extent));
  return axes;
}

std::vector<Sizes::Size> Sizes::strides_in(Expression& scalar) {
  std::vector<Size> found;
  if (scalar.kind == Kind::Name) return strides_[scalar.text];
  if (is_sum(scalar) || is_extreme(scalar)) {
    for (Expression& part : scalar.children) extend(found, strides_in(part));
    for (Expression& part : scalar.children) {
      if (!is_sum(scalar) || draft_.integer(part).value_or(0) <= 1) continue;
      for (const Size stride : found) join(stride, written(part));
    }
  } else if (is_binary(scalar, Operator::Multiply)) {
    for (const int side : {1, 0}) {
      if (!draft_.integer(scalar.children[side]) || draft_.integer(scalar.children[1 - side]))
        continue;
      found.push_back(written(scalar.children[side]));
      for (const Size block : blocks_in(scalar.children[1 - side])) join(block, found[0]);
    }
  }
  return found;
}

std::vector<Sizes::Size> Sizes::blocks_in(Expression& scalar) {
  counted_.insert(&scalar);
  if (scalar.kind == Kind::Name) return blocks_[scalar.text];
  const bool divides = is_call(scalar, "cdiv") || is_binary(scalar, Operator::FloorDivide);
  if (divides && draft_.integer(scalar.children.back())) {
    strides_in(scalar.children[scalar.children.size() - 2]);
    return {written(scalar.children.back())};
  }
  std::vector<Size> found;
  if (is_sum(scalar) || is_extreme(scalar) || is_binary(scalar, Operator::Modulo)) {
    for (Expression& part : scalar.children) extend(found, blocks_in(part));
  }
  return found;
}

void Sizes::count_blocks(const std::string& variable, const std::vector<Expression*>& bounds) {
  std::vector<Size>& blocks = blocks_[variable];
  blocks.clear();
  for (Expression* bound : bounds) extend(blocks, blocks_in(*bound));
  for (const Size block : blocks) {
    join(blocks[0], block);
    classes_[root(block)].steps = true;
  }
}

void Sizes::visit_loop(Statement& loop) {
  std::vector<Expression>& parts = loop.value.children;
  const std::vector<const Expression*> targets = items_of(loop.targets[0]);
  if (loop.value.kind != Kind::Call || parts.size() <= targets.size()) return;
  if (is_call(loop.value, "grid")) {
    for (size_t axis = 0; axis < targets.size(); ++axis) {
      count_blocks(targets[axis]->text, {&parts[axis + 1]});
      for (const Size block : blocks_[targets[axis]->text]) classes_[root(block)].cuts_grid = true;
    }
  } else if (parts.size() == 4 && draft_.integer(parts[3]).value_or(0) > 1) {
    const Size step = written(parts[3]);
    classes_[root(step)].steps = true;
    strides_[targets[0]->text] = {step};
    strides_in(parts[1]);
    strides_in(parts[2]);
  } else {
    count_blocks(targets[0]->text, {&parts[1], &parts[std::min<size_t>(2, parts.size() - 1)]});
  }
}

void Sizes::assign(const Expression& target, Expression& value) {
  if (target.kind == Kind::Tuple && value.kind == Kind::Tuple &&
      target.children.size() == value.children.size()) {
    for (size_t i = 0; i < value.children.size(); ++i)
      assign(target.children[i], value.children[i]);
    return;
  }
  const Axes axes = infer(value);
  if (target.kind != Kind::Name) return;
  if (axes.empty()) {
    strides_[target.text] = strides_in(value);
    blocks_[target.text] = blocks_in(value);
    return;
  }
  // A variable that a loop carries is read before it is assigned, which has joined its axes.
  variables_[target.text] = axes;
}

void Sizes::visit(Block& block) {
  for (Statement& statement : block) {
    const std::map<std::string, Axes> before = variables_;
    if (statement.kind == Statement::Kind::For) {
      visit_loop(statement);
    } else if (statement.kind == Statement::Kind::Assign) {
      assign(statement.targets[0], statement.value);
    } else if (statement.kind == Statement::Kind::Augment) {
      const std::string& name = statement.targets[0].text;
      const Axes added = infer(statement.value);
      variables_[name] = broadcast(variables_[name], added);
    } else if (statement.kind != Statement::Kind::Define) {
      infer(statement.value);
    }
    if (statement.kind == Statement::Kind::Define) continue;
    visit(statement.body);
    visit(statement.otherwise);
    if (statement.body.empty()) continue;
    for (const auto& [name, axes] : before) broadcast(axes, variables_[name]);
  }
}

Sizes::Axes Sizes::axes_of(const Expression& expression) {
  const auto found = axes_.find(&expression);
  return found != axes_.end() ? found->second : infer(const_cast<Expression&>(expression));
}

Sizes::Axes Sizes::infer(Expression& expression) {
  Axes axes;
  if (expression.kind == Kind::Name) {
    axes = variables_[expression.text];
  } else if (expression.kind == Kind::Call) {
    axes = infer_call(expression);
  } else if (expression.kind == Kind::Subscript) {
    axes = infer_subscript(expression);
  } else if (expression.kind == Kind::Attribute) {
    axes = infer(expression.children[0]);
    std::ranges::reverse(axes);
  } else if (expression.kind != Kind::Lambda && expression.kind != Kind::Comprehension) {
    for (Expression& child : expression.children) axes = broadcast(axes, infer(child));
    if (is_binary(expression, Operator::Multiply)) strides_in(expression);
    if (is_binary(expression, Operator::Add)) {
      for (const Size stride : strides_in(expression)) {
        for (const Size axis : axes) join(stride, axis);
      }
    }
  }
  if (expression.kind == Kind::Keyword) return axes;
  const tile::Shape& shape = draft_.fact(expression).shape;
  if (!std::ranges::equal(axes, shape, {}, [&](Size axis) { return value(axis); })) {
    axes.clear();
    for (const int64_t extent : shape) axes.push_back(make(extent));
  }
  return axes_[&expression] = axes;
}

Sizes::Axes Sizes::infer_call(Expression& call) {
  if (is_call(call, "zeros") || is_call(call, "full"))
    return written_shape(*argument(call, 0, "shape"));
  if (is_call(call, "arange")) return {written(call.children.back())};
  if (is_method(call, "tile") && argument(call, 1, "shape") != nullptr) {
    const Axes axes = written_shape(*argument(call, 1, "shape"));
    auto& corner = const_cast<Expression&>(draft_.resolved(*argument(call, 0, "origin")));
    const std::vector<Expression*> origin = mutable_items(corner);
    for (size_t axis = 0; axis < std::min(axes.size(), origin.size()); ++axis) {
      // Beside the stride of a grid or a loop, another of the same length is a coincidence.
      const std::vector<Size> strides = strides_in(*origin[axis]);
      const auto steps = [&](Size size) { return classes_[root(size)].steps; };
      const bool has_step = std::ranges::any_of(strides, steps);
      for (const Size stride : strides) {
        if (!has_step || steps(stride)) join(stride, axes[axis]);
      }
    }
    return axes;
  }
  std::vector<Axes> operands;
  if (is_method(call, "to")) operands.push_back(infer(call.children[0].children[0]));
  for (size_t i = 1; i < call.children.size(); ++i) operands.push_back(infer(call.children[i]));
  if (is_call(call, "mma") && operands[0].size() == 2 && operands[1].size() == 2) {
    join(operands[0][1], operands[1][0]);
    return broadcast({operands[0][0], operands[1][1]}, operands.size() > 2 ? operands[2] : Axes());
  }
  Axes axes;
  for (const Axes& operand : operands) axes = broadcast(axes, operand);
  if (is_call(call, "cumsum")) extend(reduced_, axes);
  if (is_call(call, "sum") || is_call(call, "max") || is_call(call, "min")) {
    const Expression* axis = argument(call, 1, "axis");
    if (axis == nullptr) extend(reduced_, axes);
    if (axis == nullptr || axes.empty()) return {};
    const auto reduced =
        axes.begin() + floor_mod(draft_.integer(*axis).value_or(0), std::ssize(axes));
    reduced_.push_back(std::exchange(*reduced, make(1)));
    if (draft_.fact(call).shape.size() < axes.size()) axes.erase(reduced);
  }
  return axes;
}

Sizes::Axes Sizes::infer_subscript(Expression& subscript) {
  const Axes whole = infer(subscript.children[0]);
  Axes axes;
  size_t next = 0;
  for (Expression* index : mutable_items(subscript.children[1])) {
    if (draft_.fact(subscript).kind == Fact::Kind::Gather) {
      axes = broadcast(axes, infer(*index));
    } else if (index->kind == Kind::None) {
      axes.push_back(make(1));
    } else if (next < whole.size() && print(*index) == ":") {
      axes.push_back(whole[next++]);
    } else if (next < whole.size()) {
      classes_[root(whole[next++])].is_frozen = true;
    }
  }
  if (draft_.fact(subscript).kind != Fact::Kind::Gather)
    axes.insert(axes.end(), whole.begin() + next, whole.end());
  return axes;
}

/// Where a named constant stands in a place that says nothing, all of its uses are one size.
void Sizes::join_namesakes() {
  std::map<std::string, std::vector<Size>> uses;
  Names loose;
  for (Statement& statement : draft_.kernel.body) {
    if (calls(statement, "requires") || calls(statement, "tag") || calls(statement, "ensures"))
      continue;
    walk(statement, [&](Expression& each) {
      if (each.kind != Kind::Name || !draft_.integer(each)) return;
      uses[each.text].push_back(written(each));
      if (!classes_[root(written(each))].is_joined) loose.insert(each.text);
    });
  }
  for (const std::string& name : loose) {
    for (const Size use : uses[name]) join(uses[name][0], use);
  }
}

/// A size is part of the result if each item reduces along it, or uses its block's number as such.
void Sizes::freeze_what_reaches_values() {
  for (const Size size : reduced_) classes_[root(size)].is_frozen |= classes_[root(size)].cuts_grid;
  walk_blocks(draft_.grid().body, [&](Block& block) {
    for (Statement& statement : block) {
      if (is_call(statement, "assert_tags")) continue;
      walk(statement.value, [&](const Expression& each) {
        if (each.kind != Kind::Name || counted_.contains(&each)) return;
        for (const Size size : blocks_[each.text]) classes_[root(size)].is_frozen = true;
      });
    }
  });
}

Expression Sizes::shape_of(const Expression& expression) {
  std::string shape;
  for (const Size axis : axes_of(expression)) {
    std::string extent = std::to_string(value(axis));
    for (const auto& [number, size] : occurrences_) {
      if (number->kind == Kind::Name && same(size, axis)) extent = number->text;
    }
    shape += extent + ",";
  }
  return code("({})", shape);
}

void Sizes::set(Size size, int64_t value, const std::string& name) {
  Names own;
  Names others = contract_names(draft_);
  syntax::collect_assigned(draft_.kernel.body, others);
  for (const auto& [number, each] : occurrences_) {
    if (number->kind == Kind::Name) (same(each, size) ? own : others).insert(number->text);
  }
  const auto is_free = [&](const std::string& each) { return !others.contains(each); };
  const auto kept = std::ranges::find_if(own, is_free);
  const std::string chosen = kept != own.end() ? *kept : draft_.fresh(name);
  for (const auto& [number, each] : occurrences_) {
    if (same(each, size)) *number = code("{}", chosen);
  }
  draft_.set_constant(chosen, value);
}

}  // namespace pavo::rewriting
