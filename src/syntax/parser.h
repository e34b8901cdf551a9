// Tokens to statements and expressions. In the kernel dialect, Python that is outside the language
// is a `syntax` UserError here; `read_file` decides whether that matters.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "syntax/lexer.h"
#include "syntax/tree.h"

namespace pavo::syntax {

enum class Dialect : uint8_t { Kernel, Host };

class Parser {
 public:
  /// Starts at `tokens[position]`.
  Parser(std::shared_ptr<const SourceFile> file, const std::vector<Token>& tokens, size_t position,
         Dialect dialect = Dialect::Kernel)
      : file_(std::move(file)),
        tokens_(tokens),
        position_(position),
        is_host_(dialect == Dialect::Host) {}

  /// Every statement up to the end of the file.
  Block module();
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
  /// Of a word that only host code may use.
  bool accept_host(std::string_view spelling) { return is_host_ && accept(spelling); }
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

  // Statements of host code. The first two are empty if the next one is in the kernel language too.
  std::optional<Statement> host_compound();
  std::optional<Statement> host_simple();
  bool at_match() const;
  Statement decorated();
  Statement class_statement();
  Statement while_statement();
  Statement try_statement();
  Statement with_items(size_t start);
  Statement with_item(size_t start, bool is_bracketed);
  Statement match_statement();
  Statement import_statement();
  Expression dotted_name();
  Expression renamed(size_t start, Expression original);
  Expression pattern();
  Expression closed_pattern();
  Expression pattern_item();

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
  Expression name();
  Expression target();
  /// What stands on the right of `=`.
  Expression assigned_value();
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
  Expression braced();
  bool at_clause() const;
  Expression comprehension(Expression::Kind kind, size_t start, Expression element);
  Expression number();
  Expression string();
  Expression host_string();
  class StringReader;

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
  bool is_host_;
  int depth_ = 0;
};

}  // namespace pavo::syntax
