// Python text to tokens. Any valid Python is accepted, since host code may share a kernel's file.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/source.h"

namespace pavo::syntax {

struct Token {
  enum class Kind : uint8_t { Name, Keyword, Number, String, Symbol, Newline, Indent, Dedent, End };
  Kind kind = Kind::End;
  std::string_view text;  ///< Points into the file.
  int line = 0;
  int column = 0;
  int length = 0;  ///< In characters, on the token's first line.
  int depth = 0;   ///< How many brackets enclose it. A bracket does not enclose itself.

  /// Whether this is the given keyword or symbol.
  bool is(std::string_view spelling) const {
    return (kind == Kind::Keyword || kind == Kind::Symbol) && text == spelling;
  }
};

/// A file as Python reads it: without a byte order mark, and with a lone CR as a line ending.
std::shared_ptr<const SourceFile> make_source(std::string path, std::string text);

/// Each logical line ends with Newline, and the list with End. Throws a `syntax` UserError.
std::vector<Token> tokenize(const std::shared_ptr<const SourceFile>& file);

/// The expression of an f-string's field, which starts where the empty token `start` is. The last
/// token is an End, at the `=`, `!`, `:` or `}` that follows the expression.
std::vector<Token> tokenize_field(const std::shared_ptr<const SourceFile>& file,
                                  const Token& start);

}  // namespace pavo::syntax
