// Tokens to the statements and expressions of the kernel language. Python that is outside the
// language is a `syntax` UserError here; `read_file` decides whether that matters.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "syntax/lexer.h"
#include "syntax/tree.h"

namespace pavo::syntax {

class Parser {
 public:
  /// Starts at `tokens[position]`.
  Parser(std::shared_ptr<const SourceFile> file, const std::vector<Token>& tokens, size_t position)
      : file_(std::move(file)), tokens_(tokens), position_(position) {}

  /// One statement without a block, up to its `;` or the end of its line.
  Statement simple_statement();
  /// From its `@` to the end of its line.
  Expression decorator();
  /// From `def` to the end of its body.
  Statement function();

 private:
  const Token& peek(size_t ahead = 0) const;
  const Token& next();
  bool accept(std::string_view spelling);
  void require(std::string_view spelling);
  const Token& require_name();
  Span span_since(size_t start) const;
  [[noreturn]] void fail(const Token& at, std::string message, std::string hint) const;
  [[noreturn]] void fail_expected(std::string_view what) const;

  void statement(Block& block);
  void statement_line(Block& block);
  Block suite();
  Statement assignment();
  Statement if_statement();
  Statement for_statement();
  Statement with_statement();
  std::vector<Parameter> parameters(std::string_view closer);
  void check_target(const Expression& target) const;

  /// A node over the tokens from `start` to here.
  template <typename... Children>
  Expression node(Expression::Kind kind, size_t start, Children&&... children) const {
    std::vector<Expression> list;
    (list.push_back(std::forward<Children>(children)), ...);
    return node_of(kind, start, std::move(list));
  }
  Expression node_of(Expression::Kind kind, size_t start, std::vector<Expression> children) const;

  using Rule = Expression (Parser::*)();
  bool at_expression() const;
  /// One item, or a tuple if there is a comma.
  Expression comma_list(Rule item);
  Expression starred();
  Expression expression();
  Expression lambda();
  Expression disjunction();
  Expression conjunction();
  Expression inversion();
  Expression comparison();
  std::optional<Operator> comparison_operator();
  std::optional<Operator> augmented_operator();
  Expression binary(int least_precedence);
  Expression unary();
  Expression primary();
  Expression call(size_t start, Expression callee);
  Expression argument();
  Expression index();
  Expression atom();
  Expression bracketed(std::string_view closer);
  Expression comprehension(size_t start, Expression element);
  Expression number();
  Expression string();

  /// Bounds the parser's recursion while it lives.
  class Descent {
   public:
    explicit Descent(Parser& parser);
    Descent(const Descent&) = delete;
    ~Descent() { --parser_.depth_; }

   private:
    Parser& parser_;
  };

  std::shared_ptr<const SourceFile> file_;
  const std::vector<Token>& tokens_;
  size_t position_;
  int depth_ = 0;
};

}  // namespace pavo::syntax
