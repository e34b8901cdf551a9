// `pavo check --html`: the report as one page, which has no scripts and loads nothing.
#pragma once

#include <string>
#include <string_view>

#include "pipeline/check.h"

namespace pavo::cli {

std::string to_html(const pipeline::CheckResult& result);

/// Up to and with `<body>`. `style` adds to the rules that all pages have.
std::string page_head(std::string_view title, std::string_view style);

/// For text and for quoted attributes.
std::string escape_html(std::string_view raw);

/// The tile that a witness fails in: a map of it, and a close-up with each element's thread.
std::string draw_tile(const sim::Picture& picture, const Witness& witness);

}  // namespace pavo::cli
