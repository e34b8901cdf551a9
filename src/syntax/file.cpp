#include "syntax/file.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "syntax/parser.h"

namespace pavo::syntax {
namespace {

using Kind = Token::Kind;

bool is_operand(const Token& token) {
  return token.kind == Kind::Name || token.kind == Kind::Number || token.kind == Kind::String;
}

bool is_assignment(const Token& token) {
  return token.kind == Kind::Symbol && token.depth == 0 && token.text.ends_with('=') &&
         !token.is("==") && !token.is("!=") && !token.is("<=") && !token.is(">=");
}

bool opens_block(const Token& token) {
  constexpr std::array<std::string_view, 11> words = {
      "if", "elif", "else", "for", "while", "try", "except", "finally", "with", "class", "async"};
  return std::any_of(words.begin(), words.end(), [&](auto word) { return token.is(word); });
}

class Reader {
 public:
  explicit Reader(std::shared_ptr<const SourceFile> source)
      : tokens_(tokenize(source)), file_{std::move(source)} {}

  File run() {
    check_adjacent_operands();
    for (size_t at = 0; tokens_[at].kind != Kind::End;) at = statement(at);
    for (size_t at = 0; at < tokens_.size(); ++at) {
      if (tokens_[at].is("global")) bind_each_name(at, end_of_part(at));
    }
    return std::move(file_);
  }

 private:
  Span span_of(size_t at) const {
    return {file_.source, tokens_[at].line, tokens_[at].column, tokens_[at].length};
  }
  Parser parser(size_t at) const { return {file_.source, tokens_, at}; }

  Binding& bind(Binding::Kind kind, size_t at) {
    return file_.bindings.emplace_back(Binding{kind, std::string(tokens_[at].text), span_of(at)});
  }

  size_t end_of_line(size_t at) const {
    while (tokens_[at].kind != Kind::Newline && tokens_[at].kind != Kind::End) ++at;
    return at;
  }
  size_t end_of_part(size_t at) const {
    while (!tokens_[at].text.empty() && !tokens_[at].is(";")) ++at;
    return at;
  }
  /// The token after this line and the block under it.
  size_t after_statement(size_t at) const {
    at = std::min(end_of_line(at) + 1, tokens_.size() - 1);
    if (tokens_[at].kind != Kind::Indent) return at;
    int depth = 0;
    do {
      if (tokens_[at].kind == Kind::Indent) ++depth;
      if (tokens_[at].kind == Kind::Dedent) --depth;
      ++at;
    } while (depth > 0);
    return at;
  }

  /// Catches a missing comma or operator, and text that is not code, wherever it is.
  void check_adjacent_operands() const {
    for (size_t at = 1; at < tokens_.size(); ++at) {
      const Token& left = tokens_[at - 1];
      const Token& right = tokens_[at];
      const bool soft_keyword = left.text == "match" || left.text == "case" || left.text == "type";
      const bool both_strings = left.kind == Kind::String && right.kind == Kind::String;
      if (!is_operand(left) || !is_operand(right) || soft_keyword || both_strings) continue;
      throw UserError(FindingKind::Syntax, span_of(at), "this is not valid Python",
                      "a comma or an operator is missing before it, or a keyword is misspelt");
    }
  }

  size_t statement(size_t at) {
    if (tokens_[at].is("@") || tokens_[at].is("def")) return function(at);
    const size_t line_end = end_of_line(at);
    const size_t after = after_statement(at);
    if (opens_block(tokens_[at]) || after > line_end + 1) {
      host_code(at, after);
      return after;
    }
    for (; at < line_end; at = end_of_part(at) + 1) simple_statement(at, end_of_part(at));
    return after;
  }

  void simple_statement(size_t at, size_t end) {
    if (tokens_[at].is("import") || tokens_[at].is("from")) return read_import(at, end);
    const size_t first = file_.bindings.size();
    host_statement(at, end);
    if (first == file_.bindings.size()) return;
    try {
      const auto parsed = std::make_shared<const Statement>(parser(at).simple_statement());
      if (parsed->kind != Statement::Kind::Assign) return;
      std::set<std::string> names;
      for (const Expression& target : parsed->targets) collect_assigned(target, names);
      for (size_t i = first; i < file_.bindings.size(); ++i) {
        if (!names.contains(file_.bindings[i].name)) continue;
        file_.bindings[i].kind = Binding::Kind::Assignment;
        file_.bindings[i].statement = parsed;
      }
    } catch (const UserError& error) {
      for (size_t i = first; i < file_.bindings.size(); ++i) {
        file_.bindings[i].fault = error.finding();
      }
    }
  }

  size_t function(size_t at) {
    const size_t start = at;
    std::vector<Expression> decorators;
    std::optional<Finding> fault;
    for (; tokens_[at].is("@"); at = after_statement(at)) {
      try {
        decorators.push_back(parser(at).decorator());
      } catch (const UserError& error) {
        fault = error.finding();
        decorators.push_back(dotted_name(at + 1));
      }
    }
    const size_t name = at + (tokens_[at].is("async") ? 2 : 1);
    if (tokens_[at].is("class")) return at;
    if (name >= tokens_.size() || !tokens_[name - 1].is("def") ||
        tokens_[name].kind != Kind::Name) {
      throw UserError(FindingKind::Syntax, span_of(start), "expected a function's definition",
                      "write `def name(parameters):`, directly under any decorators");
    }
    Statement definition{Statement::Kind::Define, span_of(name)};
    try {
      if (!decorators.empty()) definition = parser(at).function();
    } catch (const UserError& error) {
      fault = error.finding();
    }
    definition.decorators = std::move(decorators);
    Binding& binding = bind(Binding::Kind::Function, name);
    binding.statement = std::make_shared<const Statement>(std::move(definition));
    binding.fault = std::move(fault);
    return after_statement(at);
  }

  /// The `a.b` that a decorator starts with, which is enough to tell a kernel from host code.
  Expression dotted_name(size_t at) const {
    Expression result{Expression::Kind::Name, span_of(at), {}, std::string(tokens_[at].text)};
    if (tokens_[at].kind != Kind::Name || !tokens_[at + 1].is(".")) return result;
    return {Expression::Kind::Attribute, span_of(at), {result}, std::string(tokens_[at + 2].text)};
  }

  std::string module_name(size_t& at) const {
    std::string name;
    while (tokens_[at].kind == Kind::Name || tokens_[at].is(".") || tokens_[at].is("...")) {
      name += tokens_[at++].text;
    }
    return name;
  }

  /// One under an `if` or a `try` counts too: if it does not happen, the name has no other value.
  void read_import(size_t at, size_t end) {
    const bool from = tokens_[at++].is("from");
    const std::string package = from ? module_name(at) : "";
    for (; at < end; ++at) {
      if (tokens_[at].kind != Kind::Name && !tokens_[at].is("*")) continue;
      const size_t first = at;
      const std::string imported = module_name(at);
      const bool renamed = tokens_[at].is("as") && at + 1 < end;
      Binding& binding = bind(Binding::Kind::Import, renamed ? ++at : first);
      binding.module = from ? package : renamed ? imported : binding.name;
      binding.member = from ? imported : "";
      binding.loads = from ? package : imported;
    }
  }

  void host_code(size_t at, size_t end) {
    while (at < end) {
      const size_t head = at + (tokens_[at].is("async") ? 1 : 0);
      if (tokens_[head].is("def") || tokens_[head].is("class")) {
        bind(Binding::Kind::HostCode, head + 1);
        at = after_statement(at);
      } else if (tokens_[at].text.empty()) {
        ++at;
      } else {
        size_t stop = end_of_part(at);
        if (opens_block(tokens_[at]) || tokens_[at].text == "case") stop = end_of_header(at, stop);
        host_statement(at, stop);
        at = stop + 1;
      }
    }
  }

  size_t end_of_header(size_t at, size_t limit) const {
    while (at < limit && !(tokens_[at].is(":") && tokens_[at].depth == 0)) ++at;
    return at;
  }

  /// Records every name that a statement without a block, or a block's header, might bind.
  void host_statement(size_t start, size_t end) {
    if (tokens_[start].is("import") || tokens_[start].is("from")) return read_import(start, end);
    const bool is_pattern = tokens_[start].text == "case" && tokens_[end].is(":");
    if (tokens_[start].is("del") || is_pattern) return bind_each_name(start + 1, end);
    size_t target = start;
    for (size_t at = start; at < end; ++at) {
      const Token& token = tokens_[at];
      if (token.is(":=") && at > start) {
        bind_each_name(at - 1, at);
      } else if (token.is("lambda") && token.depth == 0) {
        target = end;
      } else if (is_assignment(token) && target < at) {
        bind_each_name(target, end_of_header(target, at));
        target = at + 1;
      } else if (token.is("as") || (token.is("for") && token.depth == 0)) {
        bind_each_name(at + 1, end_of_target(at, end));
      }
    }
  }

  size_t end_of_target(size_t keyword, size_t limit) const {
    const Token& opener = tokens_[keyword];
    size_t at = keyword + 1;
    while (at < limit &&
           !(tokens_[at].depth <= opener.depth && tokens_[at].is(opener.is("for") ? "in" : ","))) {
      ++at;
    }
    return at;
  }

  /// In `a.b[c] = 0`, it is `a` that changes.
  void bind_each_name(size_t start, size_t end) {
    for (size_t at = start; at < end; ++at) {
      if (tokens_[at].kind != Kind::Name || (at > start && tokens_[at - 1].is("."))) continue;
      if (!tokens_[at + 1].is("(")) bind(Binding::Kind::HostCode, at);
      const int depth = tokens_[at].depth;
      while (at + 1 < end && (tokens_[at + 1].is("[") || tokens_[at + 1].is("."))) {
        at += 2;
        while (at < end && tokens_[at].depth > depth) ++at;
      }
    }
  }

  std::vector<Token> tokens_;
  File file_;
};

}  // namespace

File read_file(std::string path, std::string text) {
  return Reader(make_source(std::move(path), std::move(text))).run();
}

Module parse_module(std::string path, std::string text) {
  const auto source = make_source(std::move(path), std::move(text));
  const std::vector<Token> tokens = tokenize(source);
  return {source, Parser(source, tokens, 0, Dialect::Host).module()};
}

}  // namespace pavo::syntax
