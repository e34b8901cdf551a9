// Test sources carry a `$` just before the place that an error must point to.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <string>

#include "base/finding.h"

namespace pavo {

/// `read` must throw a UserError of this kind at the mark, with a hint, that mentions `words`.
inline void expect_error_at_mark(std::string source, FindingKind kind, const std::string& words,
                                 const std::function<void(const std::string&)>& read) {
  SCOPED_TRACE(source);
  const size_t mark = source.find('$');
  ASSERT_NE(mark, std::string::npos);
  const auto line_start = source.begin() + (source.rfind('\n', mark) + 1);
  const auto line = 1 + std::count(source.begin(), line_start, '\n');
  const auto column = 1 + std::count_if(line_start, source.begin() + mark,
                                        [](char byte) { return (byte & 0xC0) != 0x80; });
  try {
    read(source.erase(mark, 1));
    ADD_FAILURE() << "no error";
  } catch (const UserError& error) {
    const Finding& finding = error.finding();
    EXPECT_TRUE(finding.kind == kind && finding.span.line == line &&
                finding.span.column == column && !finding.hint.empty() &&
                (finding.message + " " + finding.hint).find(words) != std::string::npos)
        << "wanted " << name(kind) << " at " << line << ":" << column << " with \"" << words
        << "\", but got\n"
        << error.what();
  }
}

}  // namespace pavo
