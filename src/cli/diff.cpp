#include "cli/diff.h"

#include <algorithm>
#include <sstream>

namespace pavo::cli {
namespace {

using Lines = std::vector<std::string>;

constexpr size_t context = 2;

Lines lines_of(const std::string& whole) {
  Lines lines;
  std::istringstream stream(whole);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

/// By the longest common subsequence, after what both start and end with.
Lines marked(const Lines& before, const Lines& after) {
  const size_t head = std::ranges::mismatch(before, after).in1 - before.begin();
  const size_t tail =
      std::mismatch(before.rbegin(), before.rend() - head, after.rbegin(), after.rend() - head)
          .first -
      before.rbegin();
  const size_t rows = before.size() - head - tail;
  const size_t columns = after.size() - head - tail;
  std::vector<std::vector<int>> common(rows + 1, std::vector<int>(columns + 1));
  for (size_t i = rows; i-- > 0;) {
    for (size_t j = columns; j-- > 0;) {
      common[i][j] = before[head + i] == after[head + j]
                         ? common[i + 1][j + 1] + 1
                         : std::max(common[i + 1][j], common[i][j + 1]);
    }
  }
  Lines result;
  for (size_t i = 0; i < head; ++i) result.push_back(" " + before[i]);
  for (size_t i = 0, j = 0; i < rows || j < columns;) {
    if (i < rows && j < columns && before[head + i] == after[head + j]) {
      result.push_back(" " + before[head + i++]);
      ++j;
    } else if (j == columns || (i < rows && common[i + 1][j] >= common[i][j + 1])) {
      result.push_back("-" + before[head + i++]);
    } else {
      result.push_back("+" + after[head + j++]);
    }
  }
  for (size_t i = before.size() - tail; i < before.size(); ++i) result.push_back(" " + before[i]);
  return result;
}

}  // namespace

Lines diff(const std::string& before, const std::string& after) {
  const Lines all = marked(lines_of(before), lines_of(after));
  Lines shown;
  for (size_t i = 0; i < all.size(); ++i) {
    const auto first = all.begin() + (i - std::min(i, context));
    const auto last = all.begin() + std::min(all.size(), i + context + 1);
    if (std::any_of(first, last, [](const std::string& line) { return line[0] != ' '; })) {
      shown.push_back(all[i]);
    } else if (shown.empty() || shown.back() != "…") {
      shown.emplace_back("…");
    }
  }
  return shown;
}

}  // namespace pavo::cli
