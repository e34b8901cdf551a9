#include <algorithm>

#include "training/reward/ssa/builder.h"

namespace pavo::reward::ssa {

using Node = Expression::Kind;

namespace {

/// As in `{price:.2f}`, which fails on text.
bool takes_a_number(const Expression& field) {
  if (field.kind != Node::Field || field.children.size() < 2) return false;
  const std::vector<Expression>& format = field.children[1].children;
  return !format.empty() && format.back().kind == Node::String &&
         is_number_format(format.back().text);
}

}  // namespace

int Builder::evaluate(const Expression& expression) {
  const std::vector<Expression>& parts = expression.children;
  const auto part = [&](size_t i) { return [&, i](int) { return evaluate(parts[i]); }; };
  switch (expression.kind) {
    case Node::Name: return read(expression.text);
    case Node::None: return emit(Op::Literal, {}, "None");
    case Node::Integer: return emit(Op::Literal, {}, std::to_string(expression.integer));
    case Node::Real:
    case Node::Numeral:
    case Node::Bool: return emit(Op::Literal, {}, expression.source);
    case Node::String:
    case Node::Bytes:
      // The parser does not know the character that `\N{...}` names.
      if (expression.text.find("\uFFFD") != std::string::npos) return emit(Op::Unknown);
      return emit(Op::Text, {}, expression.text);
    case Node::Formatted:
    case Node::Field: {
      std::vector<int> pieces;
      for (const Expression& piece : parts) pieces.push_back(evaluate(piece));
      if (takes_a_number(expression)) {
        pieces = {emit(Op::Call, {emit(Op::External, {}, "float"), pieces[0]})};
        function_.code[pieces[0]].labels = {""};
      }
      const bool is_plain_field = expression.kind == Node::Field && pieces.size() == 1;
      return is_plain_field ? pieces[0] : emit(Op::Compose, std::move(pieces));
    }
    case Node::Tuple:
    case Node::List:
    case Node::Set: return sequence(expression);
    case Node::Dictionary: {
      const int result = emit(Op::Dictionary);
      for (const Expression& entry : parts) insert(result, entry);
      return result;
    }
    case Node::Comprehension:
    case Node::Generator:
    case Node::SetComprehension:
    case Node::DictionaryComprehension: return collect(expression);
    case Node::Attribute:
      if (parts[0].kind == Node::Call && is_builtin(parts[0].children[0], "super"))
        return emit(Op::Inherited, {}, expression.text);
      return emit(Op::Attribute, {evaluate(parts[0])}, expression.text);
    case Node::Subscript: {
      const int container = evaluate(parts[0]);
      const int key = evaluate(parts[1]);
      return parts[1].kind == Node::Slice ? emit(Op::Slice, {container})
                                          : emit(Op::Item, {container, key});
    }
    case Node::Call: return call(expression);
    case Node::Unary:
      if (expression.operators[0] == syntax::Operator::Not)
        return emit(Op::Not, {evaluate(parts[0])});
      if (expression.source == "-1") return emit(Op::Literal, {}, "-1");
      return emit(Op::Binary, {emit(Op::Literal, {}, "0"), evaluate(parts[0])}, {},
                  static_cast<int>(syntax::Operator::Subtract));
    case Node::Binary:
      return emit(Op::Binary, {evaluate(parts[0]), evaluate(parts[1])}, {},
                  static_cast<int>(expression.operators[0]));
    case Node::Compare: return compare(expression, 0, evaluate(parts[0]));
    case Node::And: return choose(evaluate(parts[0]), part(1), std::identity());
    case Node::Or: return choose(evaluate(parts[0]), std::identity(), part(1));
    case Node::Conditional: return choose(evaluate(parts[0]), part(1), part(2));
    case Node::Named: {
      const int value = evaluate(parts[1]);
      bind(parts[0].text, value);
      return value;
    }
    case Node::Lambda: {
      syntax::Block& body = program_.lambdas.emplace_back();
      body.push_back({Statement::Kind::Return, expression.span, parts[0]});
      return closure({"<lambda>", expression.span.line}, expression.parameters, body);
    }
    case Node::Await: {
      const int value = evaluate(parts[0]);
      if (function_.code[value].op == Op::Call) function_.code[value].number = 1;
      return value;
    }
    case Node::Keyword:
    case Node::Starred:
    case Node::DoubleStarred: return evaluate(parts[0]);
    case Node::Yield:
    case Node::YieldFrom: {
      function_.is_generator = true;
      const int value = evaluate(parts[0]);
      emit(Op::Return, {expression.kind == Node::Yield ? value : emit(Op::Element, {value})});
      return emit(Op::Unknown);
    }
    default:
      for (const Expression& each : parts) evaluate(each);
      return emit(Op::Unknown);
  }
}

/// Each arm is given the condition's value, with its truth known.
int Builder::choose(int condition, const std::function<int(int)>& then,
                    const std::function<int(int)>& otherwise) {
  const Path fork = here();
  Path first = here(then(assume(fork, condition, true)));
  Path second = here(otherwise(assume(fork, condition, false)));
  return join({std::move(first), std::move(second)});
}

int Builder::compare(const Expression& chain, size_t link, int left) {
  const int right = evaluate(chain.children[link + 1]);
  const int result = emit(Op::Compare, {left, right}, {}, static_cast<int>(chain.operators[link]));
  if (link + 1 == chain.operators.size()) return result;
  if (link > 100) throw TooComplex("a comparison is too long");
  return choose(result, [&](int) { return compare(chain, link + 1, right); }, std::identity());
}

int Builder::sequence(const Expression& display) {
  const std::vector<Expression>& parts = display.children;
  std::vector<int> items;
  for (const Expression& item : parts) {
    const int value = evaluate(item);
    items.push_back(item.kind == Node::Starred ? emit(Op::Element, {value}) : value);
  }
  const auto counted = std::ranges::find(parts, Node::Starred, &Expression::kind) - parts.begin();
  return emit(Op::Sequence, std::move(items), {},
              display.kind == Node::Set ? 0 : static_cast<int>(counted));
}

void Builder::insert(int collection, const Expression& item) {
  if (item.kind == Node::Entry) {
    emit(Op::SetItem, {collection, evaluate(item.children[0]), evaluate(item.children[1])});
  } else {
    emit(item.kind == Node::DoubleStarred ? Op::Spread : Op::Append, {collection, evaluate(item)});
  }
}

bool Builder::is_builtin(const Expression& expression, std::string_view name) const {
  return expression.kind == Node::Name && expression.text == name && owner_of(name) == nullptr;
}

int Builder::call(const Expression& expression) {
  const std::vector<Expression>& parts = expression.children;
  const Expression& callee = parts[0];
  const auto is = [&](std::string_view name) { return is_builtin(callee, name); };
  if ((is("locals") || is("vars")) && parts.size() == 1) {
    const int all = emit(Op::Dictionary);
    for (const auto& [name, value] : variables_)
      emit(Op::SetItem, {all, emit(Op::Text, {}, name), read(name)});
    return all;
  }
  if ((is("all") || is("any")) && parts.size() == 2 &&
      (parts[1].kind == Node::Generator || parts[1].kind == Node::Comprehension)) {
    return quantify(parts[1], callee.text == "all");
  }
  std::vector<int> operands = {evaluate(callee)};
  std::vector<std::string> labels;
  for (size_t i = 1; i < parts.size(); ++i) {
    operands.push_back(evaluate(parts[i]));
    labels.push_back(parts[i].kind == Node::Keyword         ? parts[i].text
                     : parts[i].kind == Node::Starred       ? "*"
                     : parts[i].kind == Node::DoubleStarred ? "**"
                                                            : "");
  }
  publish();
  const int result = emit(Op::Call, std::move(operands));
  function_.code[result].labels = std::move(labels);
  function_.code[result].line = expression.span.line;
  return result;
}

/// `all` and `any` become the loops that they stand for, so that what they test is learnt.
int Builder::quantify(const Expression& generator, bool needs_all) {
  const auto answer = [&](bool truth) { return emit(Op::Literal, {}, truth ? "True" : "False"); };
  std::vector<Path> ends;
  comprehend(generator, 1, [&] {
    const int condition = evaluate(generator.children[0]);
    const Path fork = here();
    assume(fork, condition, !needs_all);
    ends.push_back(here(answer(!needs_all)));
    assume(fork, condition, needs_all);
  });
  ends.push_back(here(answer(needs_all)));
  return join(ends);
}

int Builder::collect(const Expression& comprehension) {
  const std::vector<Expression>& parts = comprehension.children;
  const int result = emit(parts[0].kind == Node::Entry ? Op::Dictionary : Op::Sequence);
  comprehend(comprehension, 1, [&] { insert(result, parts[0]); });
  const bool is_filter = comprehension.kind != Node::Generator && parts[0].kind == Node::Name &&
                         parts.size() == 3 && parts[2].kind == Node::IfClause;
  if (!is_filter) return result;
  // As in `[each for each in names if each not in KNOWN]`, which is empty if they all pass.
  std::vector<Path> ends;
  comprehend(comprehension, 1, [&] { leave(ends, emit(Op::Assume, {result}, {}, 1)); });
  ends.push_back(here(emit(Op::Assume, {result}, {}, 0)));
  return join(ends);
}

void Builder::comprehend(const Expression& comprehension, size_t clause, const Action& consume) {
  if (clause == comprehension.children.size()) return consume();
  if (clause > 100) throw TooComplex("a comprehension is too long");
  const std::vector<Expression>& parts = comprehension.children[clause].children;
  const Action inner = [&] { comprehend(comprehension, clause + 1, consume); };
  if (comprehension.children[clause].kind == Node::IfClause) {
    const int condition = evaluate(parts[0]);
    const Path fork = here();
    assume(fork, condition, false);
    loops_.back().continues.push_back(here());
    assume(fork, condition, true);
    return inner();
  }
  const int iterable = evaluate(parts[1]);
  // Its variables hide the function's only while it runs.
  Names own;
  own.bind(parts[0]);
  const Variables outside = variables_;
  for (const std::string_view name : own.bound) variables_[name] = undefined_;
  Names names;
  names.add(comprehension);
  iterate(iterable, parts[0], std::move(names), inner);
  for (const std::string_view name : own.bound) {
    variables_.erase(name);
    if (const auto before = outside.find(name); before != outside.end()) variables_.insert(*before);
  }
}

}  // namespace pavo::reward::ssa
