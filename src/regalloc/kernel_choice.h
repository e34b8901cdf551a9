// Which of a file's kernels is meant.
#pragma once

#include <algorithm>
#include <vector>

#include "base/text.h"
#include "runtime/errors.h"

namespace pavo::regalloc {

/// The position of `wanted` or, if that is empty, of the only one.
inline size_t choose_kernel(const std::vector<std::string_view>& names, std::string_view wanted,
                            std::string_view path) {
  if (wanted.empty() && names.size() == 1) return 0;
  const auto found = std::ranges::find(names, wanted);
  if (found != names.end() && !wanted.empty()) return found - names.begin();
  runtime::refuse(wanted.empty() ? text("`{}` has several kernels", path)
                                 : text("`{}` has no kernel `{}`", path, wanted),
                  text("choose with --kernel among {}", join(names)));
}

}  // namespace pavo::regalloc
