// A file as its top-level statements, whether they are in the kernel language or not, for tools
// that edit one and leave the others' text alone.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "syntax/lexer.h"
#include "syntax/tree.h"

namespace pavo::syntax {

struct Section {
  Span span;  ///< Of the first token.
  int last_line = 0;
  /// Whole lines of the file, from any decorators to the end of any block.
  std::string_view source;
  std::vector<Token> tokens;

  /// Whether the two differ only in spacing and comments.
  bool same_code(const Section& other) const;
  std::set<std::string> names() const;
};

/// Statements that share a line are one section. They point into `file`.
std::vector<Section> outline(const std::shared_ptr<const SourceFile>& file);

/// Gives a statement, and those inside it, the comments and blank lines that it has in its file.
void attach_comments(Statement& statement);

/// Of a few lines of the kernel language, with their comments. Throws a `syntax` UserError.
Block parse_statements(std::string_view code);
Expression parse_expression(std::string_view code);

}  // namespace pavo::syntax
