#include "training/reward/ssa/builder.h"

namespace pavo::reward::ssa {

using Node = Expression::Kind;

void Builder::execute(const syntax::Block& block) {
  for (const Statement& statement : block) execute(statement);
}

void Builder::execute(const Statement& statement) {
  using enum Statement::Kind;
  line_ = statement.span.line;
  switch (statement.kind) {
    case Evaluate: evaluate(statement.value); return;
    case Assign:
    case Annotate: {
      const int value = evaluate(statement.value);
      for (const Expression& target : statement.targets) assign(target, value);
      return;
    }
    case Augment: {
      const int before = evaluate(statement.targets[0]);
      const int value = emit(Op::Binary, {before, evaluate(statement.value)}, "=",
                             static_cast<int>(statement.op));
      return assign(statement.targets[0], value);
    }
    case Delete:
      for (const Expression& target : statement.targets) {
        if (target.kind == Node::Subscript) {
          emit(Op::Delete, {evaluate(target.children[0]), evaluate(target.children[1])});
        } else if (target.kind == Node::Name && parent_ == nullptr) {
          bind(target.text, emit(Op::External, {}, target.text));
        }
      }
      return;
    case If: return execute_if(statement);
    case For:
    case While: return execute_loop(statement);
    case With: return execute_with(statement);
    case Try: return execute_try(statement);
    case Match: return execute_match(statement);
    case Import:
    case ImportFrom: return execute_import(statement);
    case Define:
    case Class: return define(statement);
    case Return: return leave(returns_, emit(Op::Return, {evaluate(statement.value)}));
    case Assert: {
      const int condition = evaluate(statement.value);
      const Path fork = here();
      assume(fork, condition, false);
      if (statement.detail) evaluate(*statement.detail);
      assume(fork, condition, true);
      return;
    }
    case Raise:
      emit(Op::Share, {evaluate(statement.value)}, raised);
      if (statement.detail) evaluate(*statement.detail);
      emit(Op::Stop);
      return;
    case Break:
    case Continue:
      if (loops_.empty()) return;
      return leave(statement.kind == Break ? loops_.back().breaks : loops_.back().continues);
    default: return;
  }
}

void Builder::execute_if(const Statement& statement) {
  const auto arm = [&](const syntax::Block& block) {
    return [&](int) {
      execute(block);
      return -1;
    };
  };
  choose(evaluate(statement.value), arm(statement.body), arm(statement.otherwise));
}

void Builder::execute_loop(const Statement& statement) {
  Names names;
  names.add(statement);
  std::vector<Path> exits;
  if (statement.kind == Statement::Kind::For) {
    exits = iterate(evaluate(statement.value), statement.targets[0], std::move(names),
                    [&] { execute(statement.body); });
  } else {
    Path fork;
    int condition = 0;
    exits = repeat(names.bound, [&] {
              condition = evaluate(statement.value);
              assume(fork = here(), condition, true);
              execute(statement.body);
            }).second;
    assume(fork, condition, false);
    const bool is_literal =
        statement.value.kind == Node::Bool || statement.value.kind == Node::Integer;
    if (is_literal && statement.value.integer != 0) emit(Op::Stop);
  }
  execute(statement.otherwise);
  exits.push_back(here());
  join(exits);
}

void Builder::execute_with(const Statement& statement) {
  const int manager = evaluate(statement.value);
  for (const Expression& target : statement.targets) assign(target, manager);
  if (statement.value.source.find("suppress") == std::string_view::npos)
    return execute(statement.body);
  std::vector<Path> ends = attempt([&] { execute(statement.body); });
  ends.push_back(here());
  join(ends);
}

void Builder::execute_try(const Statement& statement) {
  const auto handled = [&] {
    const std::vector<Path> failures = attempt([&] { execute(statement.body); });
    execute(statement.otherwise);
    std::vector<Path> ends = {here()};
    for (const Statement& clause : statement.clauses) {
      if (clause.kind == Statement::Kind::Finally) continue;
      join(failures);
      evaluate(clause.value);
      for (const Expression& target : clause.targets) assign(target, emit(Op::Load, {}, raised));
      execute(clause.body);
      ends.push_back(here());
    }
    join(ends);
  };
  const Statement& last = statement.clauses.back();
  if (last.kind != Statement::Kind::Finally) return handled();
  const std::vector<Path> interrupted = attempt(handled);
  const Path finished = here();
  join(interrupted);
  execute(last.body);
  join({finished});
  execute(last.body);
}

void Builder::execute_match(const Statement& statement) {
  const int subject = evaluate(statement.value);
  std::vector<Path> ends;
  for (const Statement& clause : statement.clauses) {
    line_ = clause.span.line;
    int condition = matches(clause.value, subject);
    if (clause.detail) {
      condition = choose(condition, [&](int) { return evaluate(*clause.detail); }, std::identity());
    }
    const Path fork = here();
    assume(fork, condition, true);
    execute(clause.body);
    ends.push_back(here());
    assume(fork, condition, false);
    if (clause.value.kind == Node::Name && !clause.detail) emit(Op::Stop);
  }
  ends.push_back(here());
  join(ends);
}

int Builder::matches(const Expression& pattern, int subject) {
  const std::vector<Expression>& parts = pattern.children;
  switch (pattern.kind) {
    case Node::Name: bind(pattern.text, subject); return emit(Op::Literal, {}, "True");
    case Node::As: bind(parts[1].text, subject); return matches(parts[0], subject);
    case Node::Or:
      return choose(matches(parts[0], subject), std::identity(),
                    [&](int) { return matches(parts[1], subject); });
    case Node::String:
    case Node::Integer:
    case Node::Attribute:
      return emit(Op::Compare, {subject, evaluate(pattern)}, {},
                  static_cast<int>(syntax::Operator::Equal));
    default: {
      Names captures;
      captures.bind(pattern);
      for (const std::string_view name : captures.bound) {
        bind(name, emit(Op::Item, {subject, emit(Op::Unknown)}));
      }
      return emit(Op::Unknown);
    }
  }
}

void Builder::execute_import(const Statement& statement) {
  const bool is_from = statement.kind == Statement::Kind::ImportFrom;
  for (const Expression& target : statement.targets) {
    const bool is_renamed = target.kind == Node::As;
    const std::string& original = is_renamed ? target.children[0].text : target.text;
    if (original == "*") {
      program_.starred_modules.push_back(statement.value.text);
      continue;
    }
    const std::string_view name = imported_name(target);
    bind(name, emit(Op::External, {},
                    is_from      ? statement.value.text + "." + original
                    : is_renamed ? original
                                 : std::string(name)));
  }
}

void Builder::define(const Statement& statement) {
  const std::string& name = statement.targets[0].text;
  int value = 0;
  if (statement.kind == Statement::Kind::Define) {
    Function header{.name = name, .line = line_, .is_async = statement.is_async};
    for (const Expression& each : statement.decorators) header.decorators.emplace_back(each.source);
    value = closure(std::move(header), statement.parameters, statement.body);
  } else {
    std::vector<int> bases;
    for (size_t i = 1; i < statement.value.children.size(); ++i) {
      bases.push_back(evaluate(statement.value.children[i]));
    }
    value = emit(Op::Class, std::move(bases), name);
    classes_.push_back({value});
    classes_.back().names.add(statement.body);
    for (const Statement& member : statement.body) {
      if (member.kind != Statement::Kind::Declare && member.kind != Statement::Kind::Annotate)
        continue;
      if (member.detail->source.find("ClassVar") != std::string_view::npos) continue;
      function_.code[value].labels.push_back(member.targets[0].text);
    }
    execute(statement.body);
    classes_.pop_back();
  }
  for (auto each = statement.decorators.rbegin(); each != statement.decorators.rend(); ++each) {
    line_ = each->span.line;
    value = emit(Op::Decorate, {evaluate(*each), value});
  }
  bind(name, value);
}

int Builder::closure(Function header, const std::vector<syntax::Parameter>& parameters,
                     const syntax::Block& body) {
  std::vector<int> defaults;
  std::vector<std::string> labels;
  for (const syntax::Parameter& parameter : parameters) {
    if (!parameter.default_value) continue;
    defaults.push_back(evaluate(*parameter.default_value));
    labels.push_back(parameter.name);
  }
  header.parameters = parameters;
  header.is_nested = parent_ != nullptr;
  const int number = build(program_, this, std::move(header), body);
  const int result = emit(Op::Closure, std::move(defaults), {}, number);
  function_.code[result].labels = std::move(labels);
  return result;
}

void Builder::assign(const Expression& target, int value) {
  const std::vector<Expression>& parts = target.children;
  if (target.kind == Node::Name) {
    bind(target.text, value);
  } else if (target.kind == Node::Attribute) {
    emit(Op::SetAttribute, {evaluate(parts[0]), value}, target.text);
  } else if (target.kind == Node::Subscript) {
    emit(Op::SetItem, {evaluate(parts[0]), evaluate(parts[1]), value});
  } else {
    bool is_counted = true;
    for (size_t i = 0; i < parts.size(); ++i) {
      if (parts[i].kind == Node::Starred) {
        is_counted = false;
        assign(parts[i].children[0], emit(Op::Slice, {value}));
      } else {
        const int key = is_counted ? emit(Op::Literal, {}, std::to_string(i)) : emit(Op::Unknown);
        assign(parts[i], emit(Op::Item, {value, key}));
      }
    }
  }
}

}  // namespace pavo::reward::ssa
