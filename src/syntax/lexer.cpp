#include "syntax/lexer.h"

#include <algorithm>
#include <array>

#include "base/finding.h"
#include "base/text.h"

namespace pavo::syntax {
namespace {

using Kind = Token::Kind;

constexpr int deepest_nesting = 200;
constexpr int deepest_blocks = 100;

constexpr std::array<std::string_view, 35> keywords = {
    "False", "None",     "True",  "and",    "as",   "assert", "async",  "await",    "break",
    "class", "continue", "def",   "del",    "elif", "else",   "except", "finally",  "for",
    "from",  "global",   "if",    "import", "in",   "is",     "lambda", "nonlocal", "not",
    "or",    "pass",     "raise", "return", "try",  "while",  "with",   "yield"};

/// Longest first.
constexpr std::array<std::string_view, 47> symbols = {
    "**=", "//=", ">>=", "<<=", "...", "**", "//", ">>", "<<", "<=", ">=", "==",
    "!=",  "->",  ":=",  "+=",  "-=",  "*=", "/=", "%=", "&=", "|=", "^=", "@=",
    "+",   "-",   "*",   "/",   "%",   "&",  "|",  "^",  "~",  "<",  ">",  "=",
    "(",   ")",   "[",   "]",   "{",   "}",  ",",  ":",  ";",  ".",  "@"};

/// Characters that look like ASCII punctuation, by the start of their UTF-8.
constexpr std::array<std::string_view, 4> lookalikes = {"\xC2\xA0", "\xC3\x97", "\xE2\x80",
                                                        "\xE2\x88"};

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_quote(char c) { return c == '"' || c == '\''; }
bool is_name_character(char c) {
  const char lower = static_cast<char>(c | 0x20);
  return (lower >= 'a' && lower <= 'z') || is_digit(c) || c == '_' || (c & 0x80) != 0;
}
bool continues_character(char c) { return (c & 0xC0) == 0x80; }
bool has_letter(std::string_view prefix, std::string_view letters) {
  return prefix.find_first_of(letters) != std::string_view::npos;
}
bool is_string_prefix(std::string_view word) {
  return word.size() <= 2 && word.find_first_not_of("rRbBfFuUtT") == std::string_view::npos;
}

/// The bytes of the UTF-8 character that `rest` starts with, or 0 if it is malformed.
size_t character_size(std::string_view rest) {
  const auto lead = static_cast<unsigned char>(rest[0]);
  if (lead < 0x80) return lead == 0 ? 0 : 1;
  const size_t size = lead < 0xC2 ? 0 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : lead < 0xF5 ? 4 : 0;
  if (size == 0 || size > rest.size()) return 0;
  return std::all_of(rest.begin() + 1, rest.begin() + size, continues_character) ? size : 0;
}

class Lexer {
 public:
  explicit Lexer(const std::shared_ptr<const SourceFile>& file) : file_(file), text_(file->text) {}

  std::vector<Token> run() {
    check_encoding();
    while (!at_end()) logical_line();
    if (opens_block_) fail(tokens_[tokens_.size() - 2], "expected an indented block after `:`");
    for (; indents_.size() > 1; indents_.pop_back()) add(Kind::Dedent, here_);
    add(Kind::End, here_);
    return std::move(tokens_);
  }

  std::vector<Token> run_field(const Token& start) {
    here_ = {static_cast<size_t>(start.text.data() - text_.data()), start.line, start.column};
    while (!at_end()) {
      if (!skip_blanks()) {
        advance();
      } else if (brackets_.empty() && ends_field()) {
        break;
      } else {
        token();
      }
    }
    add(Kind::End, here_);
    return std::move(tokens_);
  }

 private:
  struct Position {
    size_t offset = 0;
    int line = 1;
    int column = 1;
  };
  /// Python measures indentation twice, to refuse a file whose meaning depends on a tab's width.
  struct Indentation {
    int wide_tabs = 0;
    int narrow_tabs = 0;
  };

  bool at_end() const { return here_.offset >= text_.size(); }
  std::string_view rest() const { return text_.substr(here_.offset); }
  std::string_view since(const Position& start) const {
    return text_.substr(start.offset, here_.offset - start.offset);
  }
  char peek(size_t ahead = 0) const {
    return here_.offset + ahead < text_.size() ? text_[here_.offset + ahead] : '\0';
  }
  void advance(size_t count = 1) {
    for (; count > 0 && !at_end(); --count) {
      const char c = text_[here_.offset++];
      if (c == '\n') {
        ++here_.line;
        here_.column = 1;
      } else if (!continues_character(c)) {
        ++here_.column;
      }
    }
  }
  bool ends_field() const {
    return peek() == '}' || peek() == ':' || ((peek() == '=' || peek() == '!') && peek(1) != '=');
  }
  void skip_comment() {
    while (!at_end() && peek() != '\n') advance();
  }

  template <typename Place>
  [[noreturn]] void fail(const Place& at, std::string message, std::string hint = {}) const {
    if (hint.empty()) hint = "a kernel file must be valid Python";
    throw UserError(FindingKind::Syntax, {file_, at.line, at.column, 1}, std::move(message),
                    std::move(hint));
  }

  [[noreturn]] void fail_nested(const Position& at, std::string_view what, int limit) const {
    fail(at, text("{} are nested too deeply: the limit is {} levels", what, limit),
         "move the inner part into a variable or a function");
  }

  void add(Kind kind, const Position& start) {
    const std::string_view spelling = since(start);
    const std::string_view first_line = spelling.substr(0, spelling.find_first_of("\r\n"));
    const auto length = first_line.size() -
                        std::count_if(first_line.begin(), first_line.end(), continues_character);
    tokens_.push_back({kind, spelling, start.line, start.column, static_cast<int>(length),
                       static_cast<int>(brackets_.size())});
  }

  void check_encoding() {
    while (!at_end()) {
      const size_t size = character_size(rest());
      if (size == 0) fail_for_encoding();
      advance(size);
    }
    here_ = {};
  }

  /// The message quotes the line, and must itself be text.
  [[noreturn]] void fail_for_encoding() const {
    SourceFile readable = *file_;
    const auto is_not_ascii = [](char c) { return c == 0 || (c & 0x80) != 0; };
    std::replace_if(readable.text.begin() + here_.offset, readable.text.end(), is_not_ascii, '?');
    throw UserError(
        FindingKind::Syntax,
        {std::make_shared<const SourceFile>(std::move(readable)), here_.line, here_.column, 1},
        "this file is not UTF-8 text", "save it as UTF-8");
  }

  void logical_line() {
    const Indentation indentation = measure_indentation();
    if (peek() == '#' || peek() == '\r') skip_comment();
    if (at_end() || peek() == '\n') return advance();
    indent_to(indentation);
    while (skip_blanks()) token();
    if (!brackets_.empty()) {
      const Token& open = tokens_[brackets_.back()];
      fail(open, text("this `{}` is never closed", open.text), "add the closing bracket");
    }
    opens_block_ = !tokens_.empty() && tokens_.back().is(":");
    add(Kind::Newline, here_);
    advance();
  }

  Indentation measure_indentation() {
    Indentation width;
    for (; peek() == ' ' || peek() == '\t' || peek() == '\f'; advance()) {
      width.wide_tabs += peek() == '\t' ? 8 - width.wide_tabs % 8 : 1;
      width.narrow_tabs += 1;
      if (peek() == '\f') width = {};
    }
    return width;
  }

  void indent_to(const Indentation& width) {
    const bool deeper = width.wide_tabs > indents_.back().wide_tabs;
    if (deeper && !opens_block_) {
      fail(here_, "unexpected indentation",
           "line it up with the statement above, or end that one with `:`");
    }
    if (!deeper && opens_block_) fail(here_, "expected an indented block", "indent this line");
    if (deeper) {
      if (width.narrow_tabs <= indents_.back().narrow_tabs) fail_for_tabs();
      if (indents_.size() > deepest_blocks) fail_nested(here_, "blocks", deepest_blocks);
      indents_.push_back(width);
      return add(Kind::Indent, here_);
    }
    for (; width.wide_tabs < indents_.back().wide_tabs; indents_.pop_back()) {
      add(Kind::Dedent, here_);
    }
    if (width.wide_tabs != indents_.back().wide_tabs) {
      fail(here_, "this indentation matches no enclosing block", "line it up with one of them");
    }
    if (width.narrow_tabs != indents_.back().narrow_tabs) fail_for_tabs();
  }

  [[noreturn]] void fail_for_tabs() const {
    fail(here_, "the indentation mixes tabs and spaces", "indent with spaces only");
  }

  /// Whether the logical line has another token.
  bool skip_blanks() {
    while (!at_end()) {
      const char c = peek();
      if (c == '#') {
        skip_comment();
      } else if (rest().starts_with("\\\n") || rest().starts_with("\\\r\n")) {
        skip_comment();
        advance();
      } else if (c == ' ' || c == '\t' || c == '\f' || c == '\r' ||
                 (c == '\n' && !brackets_.empty())) {
        advance();
      } else {
        return c != '\n';
      }
    }
    return false;
  }

  void token() {
    const Position start = here_;
    if (is_digit(peek()) || (peek() == '.' && is_digit(peek(1)))) {
      number();
      return add(Kind::Number, start);
    }
    const std::string_view spelling = word();
    if (is_quote(peek()) && is_string_prefix(spelling)) {
      string(spelling, start, 0);
      return add(Kind::String, start);
    }
    if (spelling.empty()) return symbol();
    const bool reserved = std::find(keywords.begin(), keywords.end(), spelling) != keywords.end();
    add(reserved ? Kind::Keyword : Kind::Name, start);
  }

  std::string_view word() {
    const Position start = here_;
    const auto is_next = [&](std::string_view bytes) { return rest().starts_with(bytes); };
    while (is_name_character(peek())) {
      if ((peek() & 0x80) != 0 && std::any_of(lookalikes.begin(), lookalikes.end(), is_next)) break;
      advance();
    }
    return since(start);
  }

  void number() {
    const auto digits = [&] {
      while (is_digit(peek()) || peek() == '_') advance();
    };
    if (peek() == '0' && has_letter("xXoObB", rest().substr(1, 1))) {
      word();
      return;
    }
    digits();
    if (peek() == '.') advance();
    digits();
    const size_t sign = peek(1) == '+' || peek(1) == '-' ? 1 : 0;
    if ((peek() == 'e' || peek() == 'E') && is_digit(peek(1 + sign))) advance(1 + sign);
    digits();
    if (peek() == 'j' || peek() == 'J') advance();
  }

  void symbol() {
    const Position start = here_;
    const auto* found =
        std::find_if(symbols.begin(), symbols.end(), [&](std::string_view spelling) {
          return spelling[0] == peek() && rest().starts_with(spelling);
        });
    if (found == symbols.end()) {
      fail(start, text("unexpected character `{}`", rest().substr(0, character_size(rest()))),
           "delete it, or write the Python operator in plain ASCII");
    }
    advance(found->size());
    const size_t closes = std::string_view(")]}").find(*found);
    if (closes != std::string_view::npos) close_bracket("([{"[closes], start);
    add(Kind::Symbol, start);
    if (!has_letter(*found, "([{")) return;
    if (brackets_.size() >= deepest_nesting) fail_nested(start, "brackets", deepest_nesting);
    brackets_.push_back(tokens_.size() - 1);
  }

  void close_bracket(char opener, const Position& start) {
    if (brackets_.empty()) {
      fail(start, text("this `{}` closes nothing", since(start)), "delete it, or open it earlier");
    }
    const Token& open = tokens_[brackets_.back()];
    if (open.text[0] != opener) {
      fail(start,
           text("this `{}` does not match the `{}` on line {}", since(start), open.text, open.line),
           "close the brackets in the order in which they were opened");
    }
    brackets_.pop_back();
  }

  void string(std::string_view prefix, const Position& start, int depth) {
    const bool triple = peek(1) == peek() && peek(2) == peek();
    const std::string_view quote = rest().substr(0, triple ? 3 : 1);
    const bool formatted = has_letter(prefix, "fFtT");
    advance(quote.size());
    while (!rest().starts_with(quote)) {
      if (at_end() || (peek() == '\n' && !triple)) fail_unclosed(start);
      if (peek() == '\\') {
        escape(formatted, has_letter(prefix, "rR"));
      } else if (formatted && peek() == '{' && peek(1) != '{') {
        replacement_field(start, depth + 1);
      } else {
        advance(formatted && peek() == '{' ? 2 : 1);
      }
    }
    advance(quote.size());
  }

  void escape(bool formatted, bool raw) {
    if (rest().starts_with("\\\r\n") || (!raw && rest().starts_with("\\N{"))) return advance(3);
    advance(formatted && peek(1) == '{' ? 1 : 2);
  }

  /// The `{expression:format}` of an f-string, which may hold any string, in any quotes.
  void replacement_field(const Position& start, int depth) {
    if (depth > deepest_nesting) fail_nested(start, "f-strings", deepest_nesting);
    advance();
    for (int open = 0; open > 0 || (peek() != '}' && peek() != ':');) {
      if (at_end()) fail_unclosed(start);
      const std::string_view prefix = word();
      if (is_quote(peek())) {
        string(is_string_prefix(prefix) ? prefix : "", start, depth);
      } else if (peek() == '#') {
        skip_comment();
      } else if (prefix.empty()) {
        open += has_letter("([{", rest().substr(0, 1)) ? 1 : 0;
        open -= has_letter(")]}", rest().substr(0, 1)) ? 1 : 0;
        advance();
      }
    }
    while (peek() != '}') {
      if (at_end()) fail_unclosed(start);
      peek() == '{' ? replacement_field(start, depth + 1) : advance();
    }
    advance();
  }

  [[noreturn]] void fail_unclosed(const Position& start) const {
    fail(start, "this string is never closed", "add the closing quote");
  }

  std::shared_ptr<const SourceFile> file_;
  std::string_view text_;
  Position here_;
  std::vector<Token> tokens_;
  std::vector<size_t> brackets_;
  std::vector<Indentation> indents_ = {{}};
  bool opens_block_ = false;
};

}  // namespace

std::shared_ptr<const SourceFile> make_source(std::string path, std::string text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  for (size_t at = text.find('\r'); at != std::string::npos; at = text.find('\r', at + 1)) {
    if (text[at + 1] != '\n') text[at] = '\n';
  }
  return std::make_shared<const SourceFile>(SourceFile{std::move(path), std::move(text)});
}

std::vector<Token> tokenize(const std::shared_ptr<const SourceFile>& file) {
  return Lexer(file).run();
}

std::vector<Token> tokenize_field(const std::shared_ptr<const SourceFile>& file,
                                  const Token& start) {
  return Lexer(file).run_field(start);
}

}  // namespace pavo::syntax
