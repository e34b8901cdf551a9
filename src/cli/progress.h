// A run of the optimiser in words, as it goes and when it ends.
#pragma once

#include <string>

#include "optimizer/optimize.h"

namespace pavo::cli {

/// A line for each attempt, on standard output or else on standard error.
optimizer::Progress live_progress(bool on_standard_error);

std::string conclusion(const optimizer::Summary& summary, const std::string& output);

/// How an attempt's plan differs from its parent's, such as "+stages:most=4 -multicast".
std::string change_from(const optimizer::Attempt& parent, const optimizer::Attempt& attempt);

}  // namespace pavo::cli
