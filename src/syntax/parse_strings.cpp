// Strings: every escape, bytes, and the fields of f-strings.
//
// Pavo has no table of Unicode's names, so `\N{...}` is read as U+FFFD.
#include <charconv>

#include "syntax/parser.h"

namespace pavo::syntax {
namespace {

using Kind = Expression::Kind;

void append_utf8(std::string& text, uint32_t code) {
  const int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>(more == 0 ? code : (0xFF80 >> more) | (code >> 6 * more));
  for (int i = more - 1; i >= 0; --i) text += static_cast<char>(0x80 | ((code >> 6 * i) & 0x3F));
}

/// Neighbouring Strings become one.
void append_text(std::vector<Expression>& parts, std::string_view text, const Span& span) {
  if (text.empty()) return;
  if (parts.empty() || parts.back().kind != Kind::String) parts.push_back({Kind::String, span});
  parts.back().text += text;
}

}  // namespace

class Parser::StringReader {
 public:
  StringReader(Parser& parser, const Token& token) : parser_(parser), rest_(token) {
    prefix_ = token.text.substr(0, token.text.find_first_of("'\""));
    const std::string_view body = token.text.substr(prefix_.size());
    const size_t quote = body.size() >= 6 && body[1] == body[0] ? 3 : 1;
    skip(prefix_.size() + quote);
    rest_.text.remove_suffix(quote);
  }

  bool has(std::string_view letters) const {
    return prefix_.find_first_of(letters) != std::string_view::npos;
  }

  /// To the end of the string, or of the format of a field.
  void read(std::vector<Expression>& parts, bool is_format = false) {
    const Span span = here();
    const bool has_fields = has("fFtT");
    const bool has_escapes = !has("rR");
    std::string text;
    while (!rest_.text.empty() && !(is_format && peek() == '}')) {
      const bool is_brace = has_fields && (peek() == '{' || peek() == '}');
      if (is_brace && (is_format || peek(1) != peek())) {
        append_text(parts, text, span);
        text.clear();
        field(parts);
      } else if (peek() == '\\' && has_escapes) {
        escape(text);
      } else {
        if (peek() != '\r') text += peek();
        skip(is_brace ? 2 : 1);
      }
    }
    append_text(parts, text, span);
  }

 private:
  char peek(size_t ahead = 0) const { return ahead < rest_.text.size() ? rest_.text[ahead] : '\0'; }
  Span here() const { return {parser_.file_, rest_.line, rest_.column, 1}; }
  [[noreturn]] void fail(const char* message) const {
    throw UserError(FindingKind::Syntax, here(), message);
  }

  void skip(size_t count) {
    for (; count > 0 && !rest_.text.empty(); --count, rest_.text.remove_prefix(1)) {
      if ((peek() & 0xC0) != 0x80) ++rest_.column;
      if (peek() != '\n') continue;
      ++rest_.line;
      rest_.column = 1;
    }
  }
  /// Returns them, less any comments.
  std::string skip_blanks() {
    std::string blanks;
    while (!rest_.text.empty() &&
           std::string_view(" \t\r\n\f#").find(peek()) != std::string_view::npos) {
      if (peek() != '#') blanks += peek();
      skip(peek() == '#' ? rest_.text.find('\n') : 1);
    }
    return blanks;
  }

  void escape(std::string& text) {
    constexpr std::string_view written = "abfnrtv\\'\"";
    constexpr std::string_view meant = "\a\b\f\n\r\t\v\\'\"";
    skip(1);
    const char letter = peek();
    const bool is_text = !has("bB");
    if (letter == '\r' || letter == '\n') {
      skip(letter == '\r' ? 2 : 1);
    } else if (const size_t known = written.find(letter); known != std::string_view::npos) {
      text += meant[known];
      skip(1);
    } else if (letter >= '0' && letter <= '7') {
      code_point(text, 8, 3);
    } else if (letter == 'x' || (is_text && (letter == 'u' || letter == 'U'))) {
      skip(1);
      code_point(text, 16, letter == 'x' ? 2 : letter == 'u' ? 4 : 8);
    } else if (is_text && letter == 'N') {
      skip(rest_.text.find('}') + 1);
      append_utf8(text, 0xFFFD);
    } else {
      text += '\\';
    }
  }

  void code_point(std::string& text, int base, size_t most_digits) {
    const std::string_view digits = rest_.text.substr(0, most_digits);
    uint32_t code = 0;
    const size_t count =
        std::from_chars(digits.begin(), digits.end(), code, base).ptr - digits.begin();
    if ((base == 16 && count < most_digits) || code > 0x10FFFF) fail("this escape is malformed");
    skip(count);
    if (has("bB")) return text.push_back(static_cast<char>(code));
    append_utf8(text, code);
  }

  void field(std::vector<Expression>& parts) {
    const Descent descent(parser_);
    if (peek() == '}') fail("a single `}` in an f-string must be doubled");
    Expression result{Kind::Field, here()};
    skip(1);
    const char* start = rest_.text.data();
    const std::vector<Token> tokens = tokenize_field(parser_.file_, rest_);
    Parser inner(parser_.file_, tokens, 0, Dialect::Host);
    inner.depth_ = parser_.depth_;
    result.children.push_back(inner.assigned_value());
    if (inner.peek().kind != Token::Kind::End) inner.fail_expected("`}`");
    skip(tokens.back().text.data() - start);
    if (peek() == '=') {
      skip(1);
      const std::string written(start, rest_.text.data());
      append_text(parts, written + skip_blanks(), result.span);
      if (peek() == '}') result.text = "r";
    }
    if (peek() == '!') {
      result.text = peek(1);
      skip(2);
      skip_blanks();
    }
    if (peek() == ':') {
      skip(1);
      read(result.children.emplace_back(Expression{Kind::Formatted, here()}).children, true);
    }
    if (peek() != '}') fail("this field of an f-string is never closed");
    skip(1);
    result.height = result.children[0].height + 1;
    parts.push_back(std::move(result));
  }

  Parser& parser_;
  Token rest_;  ///< What is still to be read, and where that starts.
  std::string_view prefix_;
};

Expression Parser::host_string() {
  const size_t start = position_;
  std::vector<Expression> parts;
  Kind kind = Kind::String;
  while (peek().kind == Token::Kind::String) {
    StringReader reader(*this, next());
    if (reader.has("bBfFtT")) kind = reader.has("bB") ? Kind::Bytes : Kind::Formatted;
    reader.read(parts);
  }
  if (kind == Kind::Formatted) return node_of(kind, start, std::move(parts));
  Expression result = node(kind, start);
  if (!parts.empty()) result.text = std::move(parts[0].text);
  return result;
}

}  // namespace pavo::syntax
