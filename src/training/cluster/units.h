// Quantities that are written with their unit, such as "400 Gb/s".
#pragma once

#include <cstdint>
#include <string_view>

#include "base/source.h"

namespace pavo::cluster {

enum class Measure : uint8_t { Bytes, Bandwidth, Arithmetic, Time };

/// In bytes, seconds and operations. Throws a UserError at `span` unless it is a finite number, not
/// negative, with a unit of that measure.
double parse_quantity(std::string_view written, Measure measure, const Span& span);

}  // namespace pavo::cluster
