#include "front/suggest.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"

namespace pavo::front {
namespace {

/// Insertions, deletions, replacements and swaps of neighbours. Case does not count.
size_t edit_distance(const std::string& a, const std::string& b) {
  const auto same = [&](size_t i, size_t j) {
    return std::tolower(static_cast<unsigned char>(a[i - 1])) ==
           std::tolower(static_cast<unsigned char>(b[j - 1]));
  };
  std::vector<std::vector<size_t>> cost(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      size_t& best = cost[i][j];
      best = i + j;
      if (i == 0 || j == 0) continue;
      best = std::min(
          {cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + (same(i, j) ? 0 : 1)});
      if (i > 1 && j > 1 && same(i, j - 1) && same(i - 1, j)) {
        best = std::min(best, cost[i - 2][j - 2] + 1);
      }
    }
  }
  return cost[a.size()][b.size()];
}

}  // namespace

std::string suggest(const std::string& name, const std::vector<std::string>& candidates,
                    std::string otherwise) {
  constexpr size_t longest_name = 100;
  // Letters are dropped more often than replaced, so among equals a longer candidate wins.
  size_t least = 2 * (name.size() / 3 + 1);
  for (const std::string& candidate : candidates) {
    if (candidate == name || std::max(name.size(), candidate.size()) > longest_name) continue;
    const size_t distance =
        2 * edit_distance(name, candidate) + (candidate.size() > name.size() ? 0 : 1);
    if (distance >= least) continue;
    least = distance;
    otherwise = text("did you mean `{}`?", candidate);
  }
  return otherwise;
}

}  // namespace pavo::front
