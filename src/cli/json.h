// What the subcommands print with --json. Fields may be added within a version, and never removed.
#pragma once

#include <string>

#include "optimizer/optimize.h"
#include "pipeline/check.h"

namespace pavo::cli {

std::string to_json(const pipeline::CheckResult& result);
std::string to_json(const optimizer::Summary& summary, const std::string& output);

}  // namespace pavo::cli
