// Kernel files and positions in them.
#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace pavo {

struct SourceFile {
  std::string path;
  std::string text;

  /// Line `number`, counted from 1, without its line ending. Empty if there is no such line.
  std::string_view line(int number) const;
};

/// A stretch of one line. Lines and columns count from 1, columns in characters; line 0 is nowhere.
struct Span {
  std::shared_ptr<const SourceFile> file;
  int line = 0;
  int column = 0;
  int length = 0;
  /// Inside an inlined helper: the call that brought this code in.
  std::shared_ptr<const Span> caller;
};

}  // namespace pavo
