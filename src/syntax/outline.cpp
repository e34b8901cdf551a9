#include "syntax/outline.h"

#include <algorithm>

#include "base/text.h"
#include "syntax/parser.h"

namespace pavo::syntax {
namespace {

using Kind = Token::Kind;

std::string_view trimmed(std::string_view line) {
  const size_t start = line.find_first_not_of(" \t\f\r");
  if (start == std::string_view::npos) return {};
  return line.substr(start, line.find_last_not_of(" \t\f\r") + 1 - start);
}

/// From the start of the first token's line to the end of the last one's.
std::string_view lines_around(std::string_view whole, const Token& first, const Token& last) {
  const size_t start = whole.rfind('\n', first.text.data() - whole.data()) + 1;
  const size_t end = whole.find('\n', last.text.data() + last.text.size() - whole.data());
  return whole.substr(start, end == std::string_view::npos ? end : end + 1 - start);
}

class Commenter {
 public:
  explicit Commenter(const std::shared_ptr<const SourceFile>& file)
      : file_(*file), tokens_(tokenize(file)) {}

  void attach(Statement& statement, bool is_outermost) {
    const int line =
        statement.decorators.empty() ? statement.span.line : statement.decorators[0].span.line;
    if (line > last_line_) {
      int above = line - 1;
      for (; above > end_of_code_before(line); --above) {
        const std::string_view content = trimmed(file_.line(above));
        if (content.empty() && is_outermost) break;
        statement.after_blank_line = statement.after_blank_line || content.empty();
        if (!content.empty()) statement.comments.emplace(statement.comments.begin(), content);
      }
      statement.trailing_comment = comment_after(statement.span.line);
    }
    last_line_ = statement.span.line;
    for (Statement& inner : statement.body) attach(inner, false);
    for (Statement& inner : statement.otherwise) attach(inner, false);
  }

 private:
  int end_of_code_before(int line) const {
    int end = 0;
    for (const Token& token : tokens_) {
      if (token.text.empty() || token.line >= line) continue;
      end = token.line + static_cast<int>(std::ranges::count(token.text, '\n'));
    }
    return end;
  }

  /// At the end of the logical line that starts on `line`.
  std::string comment_after(int line) const {
    const auto end = std::ranges::find_if(tokens_, [&](const Token& token) {
      return token.kind == Kind::Newline && token.line >= line;
    });
    if (end == tokens_.end() || end == tokens_.begin()) return {};
    const std::string_view last = (end - 1)->text;
    const std::string_view rest =
        std::string_view(file_.text).substr(last.data() + last.size() - file_.text.data());
    const std::string_view comment = trimmed(rest.substr(0, rest.find('\n')));
    return comment.starts_with('#') ? std::string(comment) : "";
  }

  const SourceFile& file_;
  std::vector<Token> tokens_;
  int last_line_ = 0;
};

}  // namespace

bool Section::same_code(const Section& other) const {
  return std::ranges::equal(tokens, other.tokens, [](const Token& a, const Token& b) {
    return a.kind == b.kind && a.text == b.text;
  });
}

std::set<std::string> Section::names() const {
  std::set<std::string> found;
  for (const Token& token : tokens) {
    if (token.kind == Kind::Name) found.emplace(token.text);
  }
  return found;
}

std::vector<Section> outline(const std::shared_ptr<const SourceFile>& file) {
  const std::vector<Token> tokens = tokenize(file);
  std::vector<Section> sections;
  int depth = 0;
  bool at_line_start = true;
  bool decorated = false;
  for (const Token& token : tokens) {
    if (token.kind == Kind::End) break;
    depth += token.kind == Kind::Indent ? 1 : token.kind == Kind::Dedent ? -1 : 0;
    if (at_line_start && depth == 0 && !token.text.empty()) {
      const bool continues = token.is("elif") || token.is("else") || token.is("except") ||
                             token.is("finally") || decorated;
      if (!continues || sections.empty()) {
        sections.push_back({{file, token.line, token.column, token.length}});
      }
      decorated = token.is("@");
    }
    at_line_start = token.text.empty();
    if (!sections.empty()) sections.back().tokens.push_back(token);
  }
  for (Section& section : sections) {
    const auto last = std::find_if(section.tokens.rbegin(), section.tokens.rend(),
                                   [](const Token& token) { return !token.text.empty(); });
    section.source = lines_around(file->text, section.tokens.front(), *last);
    section.last_line = last->line + static_cast<int>(std::ranges::count(last->text, '\n'));
  }
  return sections;
}

void attach_comments(Statement& statement) {
  Commenter(statement.span.file).attach(statement, true);
}

Block parse_statements(std::string_view code) {
  std::string function = "def _():\n ";
  for (const char each : code) function += each == '\n' ? "\n " : std::string(1, each);
  const auto file = make_source("<code>", function + "\n");
  const std::vector<Token> tokens = tokenize(file);
  Statement parsed = Parser(file, tokens, 0).function();
  attach_comments(parsed);
  return std::move(parsed.body);
}

Expression parse_expression(std::string_view code) {
  const auto file = make_source("<code>", text("({})\n", code));
  const std::vector<Token> tokens = tokenize(file);
  return Parser(file, tokens, 0).simple_statement().value;
}

}  // namespace pavo::syntax
