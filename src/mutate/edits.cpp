#include "mutate/edits.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "syntax/file.h"

namespace pavo::mutate {
namespace {

using syntax::Expression;
using syntax::Operator;
using syntax::Statement;
using Kind = Expression::Kind;
using Words = std::vector<std::string>;

const std::map<Operator, Words> other_operators = {
    {Operator::Add, {"-", "*"}},
    {Operator::Subtract, {"+"}},
    {Operator::Multiply, {"+", "//", "/"}},
    {Operator::Divide, {"*", "+"}},
    {Operator::FloorDivide, {"%", "*"}},
    {Operator::Modulo, {"//", "&"}},
    {Operator::BitAnd, {"|"}},
    {Operator::BitOr, {"&"}},
    {Operator::BitXor, {"|", "&", "+"}},
    {Operator::Less, {"<=", "!=", ">="}},
    {Operator::LessEqual, {"<", "==", ">"}},
    {Operator::Greater, {">=", "==", "<"}},
    {Operator::GreaterEqual, {">", "!=", "<"}},
    {Operator::Equal, {"!=", "<="}},
    {Operator::NotEqual, {"=="}},
};

const std::map<std::string, Words> other_functions = {
    {"min", {"max"}},         {"max", {"min", "sum"}},
    {"sum", {"max"}},         {"maximum", {"minimum"}},
    {"minimum", {"maximum"}}, {"exp", {"abs"}},
    {"acquire", {"wait"}},    {"wait", {"acquire"}},
    {"release", {"wait"}},    {"copy_wait", {"tma_store_wait"}},
    {"sync", {"copy_wait"}},
};

/// The family of an edit inside a call of this name, or inside an argument of this name.
const std::map<std::string, std::string> family_inside = {
    {"range", "bound"},         {"grid", "bound"},
    {"cdiv", "bound"},          {"mask", "mask"},
    {"other", "mask"},          {"where", "mask"},
    {"copy_wait", "wait"},      {"wgmma_wait", "wait"},
    {"tma_store_wait", "wait"}, {"pipe", "stages"},
    {"shared", "stages"},       {"role", "stages"},
    {"tag", "contract"},        {"ensures", "contract"},
    {"requires", "contract"},   {"assert_tags", "contract"},
};

const std::set<std::string> synchronising_calls = {
    "sync",   "acquire",     "commit",    "wait",       "release",
    "arrive", "copy_commit", "copy_wait", "wgmma_wait", "tma_store_wait"};

const std::string& callee_of(const Expression& call) {
  static const std::string none;
  return call.kind == Kind::Call ? call.children[0].text : none;
}

class Collector {
 public:
  explicit Collector(const std::string& source) : file_(syntax::read_file("", source)) {
    for (size_t at = 0; at < source.size();
         at = std::min(source.find('\n', at), source.size()) + 1) {
      line_starts_.push_back(at);
    }
    line_starts_.push_back(source.size());
  }

  std::vector<Edit> run() {
    std::set<std::string> constants;
    for (const syntax::Binding& binding : file_.bindings) {
      if (binding.kind == syntax::Binding::Kind::Assignment) constants.insert(binding.name);
    }
    for (const syntax::Binding& binding : file_.bindings) {
      if (binding.kind != syntax::Binding::Kind::Function) continue;
      names_ = constants;
      syntax::collect_assigned(binding.statement->body, names_);
      for (const syntax::Parameter& parameter : binding.statement->parameters) {
        names_.insert(parameter.name);
        if (parameter.default_value) expression(*parameter.default_value, "stages");
      }
      block(binding.statement->body, {});
    }
    return std::move(edits_);
  }

 private:
  const std::string& source() const { return file_.source->text; }

  void replace(const Expression& at, const std::string& family, std::string replacement) {
    edits_.push_back({family, at.span.line, static_cast<size_t>(at.source.data() - source().data()),
                      at.source.size(), std::move(replacement)});
  }

  /// Slips in an integer that show at once, or only at a large or ragged shape.
  void disturb(const Expression& at, const std::string& family) {
    for (const char* pattern : {"(@ + 1)", "(@ - 1)", "(@ // 2)", "(@ * 2)", "(@ ^ 1)", "(@ % 2)",
                                "(@ % 4096)", "(@ // 2 * 2)", "max(@ - 1, 0)", "min(@, 3)", "0"}) {
      std::string replacement = pattern;
      if (const size_t hole = replacement.find('@'); hole != std::string::npos) {
        replacement.replace(hole, 1, at.kind == Kind::Name ? at.text : text("({})", at.source));
      }
      replace(at, family, replacement);
    }
  }

  void operation(const Expression& at, const std::string& family, const Words& alternatives) {
    if (at.children.size() != 2) return;
    const std::string_view left = at.children[0].source;
    const std::string_view right = at.children[1].source;
    for (const std::string& other : alternatives) {
      replace(at, family, text("(({}) {} ({}))", left, other, right));
    }
    if (at.kind == Kind::Compare) return replace(at, family, "True");
    replace(at, family, text("({})", left));
    replace(at, family, text("({})", right));
  }

  /// Swaps neighbouring items, and leaves out or adds options.
  void item_list(const Expression& at, const std::string& family) {
    const size_t first = at.kind == Kind::Call ? 1 : 0;
    Words items;
    for (size_t i = first; i < at.children.size(); ++i) items.emplace_back(at.children[i].source);
    const auto respell = [&](const Words& changed, const std::string& kind) {
      const bool bare = at.kind == Kind::Tuple && at.source.data() == at.children[0].source.data();
      const std::string_view callee = first == 1 ? at.children[0].source : "";
      replace(at, kind, bare ? join(changed) : text("{}({})", callee, join(changed)));
    };
    for (size_t i = 0; i < items.size(); ++i) {
      const Expression& item = at.children[first + i];
      Words changed = items;
      if (item.kind == Kind::Keyword || (first == 1 && i + 1 == items.size())) {
        changed.erase(changed.begin() + i);
        respell(changed, family_inside.contains(item.text) ? family_inside.at(item.text) : family);
      }
      changed = items;
      if (item.kind == Kind::Keyword || i == 0) continue;
      std::swap(changed[i - 1], changed[i]);
      respell(changed, family);
    }
    for (const auto& [callee, option] : {std::pair{"grid", "persistent=True"},
                                         {"grid", "group=3"},
                                         {"tma_load", "multicast=0"},
                                         {"load", "other=1"}}) {
      if (callee_of(at) != callee) continue;
      Words changed = items;
      changed.emplace_back(option);
      respell(changed, "stages");
    }
  }

  void call(const Expression& at, const std::string& family) {
    const Expression& callee = at.children[0];
    item_list(at, family);
    if (const auto others = other_functions.find(callee.text); others != other_functions.end()) {
      const std::string_view prefix =
          callee.source.substr(0, callee.source.size() - callee.text.size());
      for (const std::string& other : others->second)
        replace(callee, family, text("{}{}", prefix, other));
    }
    if (callee.text == "cdiv" && at.children.size() == 3) {
      replace(at, family, text("(({}) // ({}))", at.children[1].source, at.children[2].source));
      disturb(at, family);
    }
    if (callee.text == "load") replace(at, "operand", text("{}.T", at.source));
  }

  void expression(const Expression& at, std::string family) {
    const auto inside = family_inside.find(at.kind == Kind::Keyword ? at.text : callee_of(at));
    if (family != "contract") {
      if (inside != family_inside.end()) family = inside->second;
      if (at.kind == Kind::Compare) family = "mask";
    }
    if (at.kind == Kind::Integer) {
      for (const int64_t other : std::set{at.integer - 1, at.integer + 1, at.integer + 2,
                                          at.integer * 2, at.integer / 2, int64_t{0}}) {
        if (other != at.integer && other >= -1) replace(at, family, text("({})", other));
      }
    } else if (at.kind == Kind::Name && names_.contains(at.text)) {
      disturb(at, family);
      for (const std::string& other : names_) {
        if (other != at.text) replace(at, family == "index" ? "operand" : family, other);
      }
    } else if (at.kind == Kind::Binary || at.kind == Kind::Compare) {
      const auto others = other_operators.find(at.operators[0]);
      operation(at, family, others == other_operators.end() ? Words{} : others->second);
    } else if (at.kind == Kind::And || at.kind == Kind::Or) {
      operation(at, family, {at.kind == Kind::And ? "or" : "and"});
    } else if (at.kind == Kind::Real || at.kind == Kind::Unary) {
      for (const char* other : {"0.0", "1.0", "float(\"inf\")", "float(\"-inf\")"})
        replace(at, family, other);
    } else if (at.kind == Kind::Attribute && at.text == "T") {
      replace(at, "operand", text("({})", at.children[0].source));
    } else if (at.kind == Kind::Tuple && at.children.size() > 1) {
      item_list(at, family);
    } else if (at.kind == Kind::Call) {
      call(at, family);
    }
    for (const Expression& child : at.children) expression(child, family);
  }

  static int last_line(const Statement& statement) {
    const syntax::Block& inner = statement.otherwise.empty() ? statement.body : statement.otherwise;
    if (!inner.empty()) return last_line(inner.back());
    const std::string_view value = statement.value.source;
    return std::max(
        statement.span.line,
        statement.value.span.line + static_cast<int>(std::count(value.begin(), value.end(), '\n')));
  }

  std::string lines(int first, int last) const {
    return source().substr(line_starts_[first - 1], line_starts_[last] - line_starts_[first - 1]);
  }
  std::string lines(const Statement& statement) const {
    return lines(statement.span.line, last_line(statement));
  }

  void replace_lines(const Statement& from, const Statement& to, const std::string& family,
                     std::string replacement) {
    edits_.push_back({family, from.span.line, line_starts_[from.span.line - 1],
                      lines(from.span.line, last_line(to)).size(), std::move(replacement)});
  }

  static std::string family_of(const Statement& statement) {
    const std::string& callee = callee_of(statement.value);
    if (synchronising_calls.contains(callee)) return "barrier";
    const auto inside = family_inside.find(callee);
    return inside != family_inside.end() && inside->second == "contract" ? "contract" : "order";
  }

  /// Drops, repeats, guards or moves a statement. `counters` are the enclosing loops' variables.
  void rearrange(const Statement& statement, const std::set<std::string>& counters) {
    const std::string family = family_of(statement);
    const std::string own = lines(statement);
    const std::string indent(statement.span.column - 1, ' ');
    const auto offer = [&](const std::string& kind, std::string replacement) {
      replace_lines(statement, statement, kind, std::move(replacement));
    };
    offer(family, indent + "pass\n");
    offer(family, own + own);
    if (last_line(statement) > statement.span.line || family == "contract") return;
    offer(family, "    " + own);
    offer(family, own.substr(std::min<size_t>(4, indent.size())));
    for (const std::string& counter : counters) {
      for (const char* test : {"> 0", "== 0", "% 2 == 0", "!= 2", "< 4"}) {
        offer(family, text("{}if {} {}:\n    {}", indent, counter, test, own));
      }
    }
  }

  void block(const syntax::Block& statements, const std::set<std::string>& counters) {
    for (size_t i = 0; i < statements.size(); ++i) {
      const Statement& statement = statements[i];
      rearrange(statement, counters);
      for (size_t later = i + 1; later < std::min(i + 4, statements.size()); ++later) {
        const Statement& last = statements[later];
        const int boundary = last_line(statement);
        if (last.span.line <= boundary) continue;
        replace_lines(statement, last, family_of(statement),
                      lines(boundary + 1, last_line(last)) + lines(statement));
        replace_lines(statement, last, family_of(last),
                      lines(last) + lines(statement.span.line, last.span.line - 1));
      }
      expression(statement.value, "index");
      for (const Expression& target : statement.targets) {
        if (target.kind == Kind::Subscript) expression(target, "index");
      }
      std::set<std::string> inner = counters;
      if (!statement.body.empty() && !statement.targets.empty()) {
        syntax::collect_assigned(statement.targets[0], inner);
      }
      block(statement.body, inner);
      block(statement.otherwise, inner);
    }
  }

  syntax::File file_;
  std::vector<size_t> line_starts_;
  std::set<std::string> names_;
  std::vector<Edit> edits_;
};

std::string on_one_line(std::string_view code) {
  constexpr size_t longest = 110;
  std::string result;
  for (const char c : code) {
    const bool blank = c == ' ' || c == '\t';
    if (blank && (result.empty() || result.back() == ' ')) continue;
    result += c == '\n' ? "; " : blank ? " " : std::string(1, c);
  }
  if (result.ends_with("; ")) result.resize(result.size() - 2);
  return result.size() > longest ? result.substr(0, longest) + "..." : result;
}

}  // namespace

std::vector<Edit> possible_edits(const std::string& source) { return Collector(source).run(); }

bool overlap(const Edit& a, const Edit& b) {
  return a.offset < b.offset + b.length && b.offset < a.offset + a.length;
}

std::string apply_edits(std::string source, std::vector<Edit> edits) {
  std::sort(edits.begin(), edits.end(),
            [](const Edit& a, const Edit& b) { return a.offset > b.offset; });
  for (const Edit& edit : edits) source.replace(edit.offset, edit.length, edit.replacement);
  return source;
}

std::string describe(const Edit& edit, const std::string& source) {
  return text("line {}: `{}` -> `{}`", edit.line,
              on_one_line(source.substr(edit.offset, edit.length)), on_one_line(edit.replacement));
}

}  // namespace pavo::mutate
