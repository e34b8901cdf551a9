// The small changes to a kernel file's text that mutants are made from.
#pragma once

#include <string>
#include <vector>

namespace pavo::mutate {

struct Edit {
  /// The kind of slip that it imitates, such as "index" or "wait".
  std::string family;
  int line = 0;
  size_t offset = 0;
  size_t length = 0;
  std::string replacement;
};

/// Every edit of the file's kernels and helpers, in a fixed order. Many do not type-check.
std::vector<Edit> possible_edits(const std::string& source);

/// The edits must not overlap.
std::string apply_edits(std::string source, std::vector<Edit> edits);
bool overlap(const Edit& a, const Edit& b);

/// Such as "line 12: `k` -> `(k + 1)`", on one line.
std::string describe(const Edit& edit, const std::string& source);

}  // namespace pavo::mutate
