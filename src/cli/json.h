// What the subcommands print with --json. Fields may be added within a version, and never removed.
#pragma once

#include <string>

#include "pipeline/check.h"

namespace pavo::cli {

std::string to_json(const pipeline::CheckResult& result);

}  // namespace pavo::cli
