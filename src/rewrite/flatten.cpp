// Brings a kernel's helpers into its body, and drops the branches that its constants do not take.
#include <algorithm>

#include "rewrite/flow.h"
#include "rewrite/rewrites.h"

namespace pavo::rewriting {
namespace {

constexpr int most_inlined = 64;

std::optional<bool> truth_of(const Draft& draft, const Expression& condition) {
  const std::optional<double>& value = draft.fact(condition).constant;
  return value ? std::optional(*value != 0) : std::nullopt;
}

void drop_untaken_branches(Draft& draft) {
  Block& body = draft.grid().body;
  walk_blocks(body, [&](Block& block) {
    for (size_t i = 0; i < block.size();) {
      const bool is_branch = block[i].kind == Statement::Kind::If;
      if (const auto taken = is_branch ? truth_of(draft, block[i].value) : std::nullopt) {
        replace(block, i, 1, *taken ? block[i].body : block[i].otherwise);
      } else {
        ++i;
      }
    }
  });
  walk(body, [&](Expression& each) {
    while (each.kind == Kind::Conditional) {
      const std::optional<bool> taken = truth_of(draft, each.children[0]);
      if (!taken) return;
      each = Expression(each.children[*taken ? 1 : 2]);
    }
  });
}

/// `a, b = x, y` as two statements, where that means the same.
void split_assignments(Draft& draft) {
  walk_blocks(draft.grid().body, [&](Block& block) {
    for (size_t i = 0; i < block.size(); ++i) {
      const Statement whole = block[i];
      if (whole.kind != Statement::Kind::Assign || whole.targets.size() != 1 ||
          whole.value.kind != Kind::Tuple || whole.targets[0].kind != Kind::Tuple ||
          whole.value.children.size() != whole.targets[0].children.size()) {
        continue;
      }
      Block parts;
      Names written;
      for (size_t part = 0; part < whole.value.children.size(); ++part) {
        const Expression& target = whole.targets[0].children[part];
        const Expression& value = whole.value.children[part];
        if (value.kind == Kind::Starred || overlap(reads(value), written)) break;
        syntax::collect_assigned(target, written);
        parts.push_back({.kind = Statement::Kind::Assign, .value = value, .targets = {target}});
      }
      if (parts.size() == whole.value.children.size()) replace(block, i, 1, std::move(parts));
    }
  });
  walk_blocks(draft.grid().body, [](Block& block) {
    std::erase_if(block, [](const Statement& statement) {
      return statement.value.kind == Kind::Name && assigned_name(statement) == statement.value.text;
    });
  });
}

class Inliner {
 public:
  explicit Inliner(Draft& draft) : draft_(draft) {
    syntax::collect_assigned(draft.kernel.body, locals_);
    for (const syntax::Parameter& parameter : draft.kernel.parameters)
      locals_.insert(parameter.name);
  }

  /// Returns whether there was a call to inline.
  bool inline_one() {
    std::optional<Statement> helper;
    Expression* call = nullptr;
    const std::optional<Place> place = find(draft_.kernel.body, [&](const Statement& statement) {
      call = find_call(const_cast<Expression&>(statement.value), helper);
      return call != nullptr;
    });
    if (!place) return false;
    Statement& caller = place->statement();
    Block body = instantiate(*helper, *call, writes(caller));
    if (!body.empty() && body.back().kind == Statement::Kind::Return) {
      *call = body.back().value;
      body.pop_back();
    } else {
      *call = code("None");
    }
    if (caller.kind != Statement::Kind::Evaluate || caller.value.kind != Kind::None) {
      body.push_back(caller);
      body.back().comments.clear();
      body.back().after_blank_line = false;
    }
    replace(*place->block, place->position, 1, std::move(body));
    return true;
  }

 private:
  std::optional<Statement> function_for(const Expression& callee) const {
    const Expression& value = draft_.resolved(callee);
    if (value.kind == Kind::Lambda) {
      return Statement{.body = {{.kind = Statement::Kind::Return, .value = value.children[0]}},
                       .parameters = value.parameters};
    }
    if (value.kind != Kind::Name) return std::nullopt;
    if (locals_.contains(value.text)) {
      const auto place = find(draft_.kernel.body, [&](const Statement& each) {
        return each.kind == Statement::Kind::Define && each.targets[0].text == value.text;
      });
      return place ? std::optional(place->statement()) : std::nullopt;
    }
    for (const syntax::Binding& binding : draft_.module().tree().bindings) {
      if (binding.name != value.text || binding.kind != syntax::Binding::Kind::Function) continue;
      Statement helper = function_named(draft_.module(), binding.name);
      // The helper's own globals must mean the same in the kernel.
      Names globals = reads(helper);
      for (const std::string& own : locals_of(helper)) globals.erase(own);
      if (!overlap(globals, locals_) && shapes_the_work(helper)) return helper;
    }
    return std::nullopt;
  }

  static Names locals_of(const Statement& function) {
    Names names;
    syntax::collect_assigned(function.body, names);
    return names;
  }

  /// An activation, which only maps elements, reads better as a call.
  bool shapes_the_work(const Statement& helper) const {
    static const Names words = {"load", "store", "mma",   "tile", "arange", "zeros",
                                "full", "max",   "range", "grid", "inf"};
    Names mentioned;
    syntax::collect_mentioned(helper, mentioned);
    const auto calls_another = [&](const Expression& each) {
      return each.kind == Kind::Call && each.children[0].kind == Kind::Name &&
             each.children[0].text != helper.targets[0].text &&
             !locals_.contains(each.children[0].text) && function_for(each.children[0]);
    };
    return overlap(mentioned, words) || has_product(helper) || contains(helper, calls_another);
  }

  static bool is_simple(const Statement& function, const Expression& call) {
    int returns = 0;
    walk_statements(function.body, [&](const Statement& each) {
      returns += each.kind == Statement::Kind::Return ? 1 : 0;
    });
    return returns == (function.body.back().kind == Statement::Kind::Return ? 1 : 0) &&
           std::ranges::none_of(function.parameters, &syntax::Parameter::variadic) &&
           std::ranges::count(call.children, Kind::Starred, &Expression::kind) == 0;
  }

  Expression* find_call(Expression& expression, std::optional<Statement>& helper) const {
    using enum Expression::Kind;
    const Kind kind = expression.kind;
    if (kind == Lambda || kind == Comprehension || kind == Conditional || kind == And || kind == Or)
      return nullptr;
    for (Expression& child : expression.children) {
      if (Expression* found = find_call(child, helper)) return found;
    }
    if (kind != Call) return nullptr;
    helper = function_for(expression.children[0]);
    return helper && is_simple(*helper, expression) ? &expression : nullptr;
  }

  /// The helper's body for this call. `overwritten` is what the calling statement assigns.
  Block instantiate(Statement helper, const Expression& call, const Names& overwritten) {
    Block body;
    Replacements replacements;
    Names own = locals_of(helper);
    const auto local = [&](const std::string& name) {
      const bool is_free = !locals_.contains(name) && !reads(draft_.kernel).contains(name);
      return is_free ? name : draft_.fresh(name);
    };
    for (size_t i = 0; i < helper.parameters.size(); ++i) {
      const syntax::Parameter& parameter = helper.parameters[i];
      const Expression* given = argument(call, i, parameter.name);
      const bool is_none = i + 1 < call.children.size() && call.children[i + 1].kind == Kind::None;
      const Expression value = given != nullptr ? *given
                               : is_none        ? code("None")
                                                : parameter.default_value.value_or(code("None"));
      const bool is_variable = value.kind == Kind::Name;
      const bool stands_in = own.contains(parameter.name)
                                 ? is_variable && overwritten.contains(value.text)
                                 : is_variable || !draft_.fact(value).is_tile();
      own.erase(parameter.name);
      replacements[parameter.name] = stands_in ? value : code("{}", local(parameter.name));
      if (!stands_in) body.push_back(line("{} = {}", replacements[parameter.name], value));
    }
    for (const std::string& name : own) {
      const bool is_result = overwritten.contains(name) && !reads(call).contains(name);
      replacements[name] = code("{}", is_result ? name : local(name));
    }
    for (Statement& statement : helper.body) {
      if (statement.kind == Statement::Kind::Evaluate && statement.value.kind == Kind::String)
        continue;
      substitute(statement, replacements);
      body.push_back(std::move(statement));
    }
    return body;
  }

  Draft& draft_;
  Names locals_;
};

}  // namespace

void flatten(Draft& draft, const Setting& /*setting*/) {
  const auto has_grid = [&] { return calls(draft.kernel, "grid"); };
  for (int inlined = 0; inlined < most_inlined; ++inlined) {
    if (has_grid()) drop_untaken_branches(draft);
    if (!Inliner(draft).inline_one()) break;
    draft.reread();
  }
  split_assignments(draft);
  remove_dead_code(draft.kernel.body);
}

}  // namespace pavo::rewriting
