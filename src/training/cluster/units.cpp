#include "training/cluster/units.h"

#include <charconv>
#include <cmath>

#include "base/text.h"
#include "runtime/errors.h"

namespace pavo::cluster {
namespace {

struct Unit {
  Measure measure;
  std::string_view name;
  double size;
};

using enum Measure;
constexpr Unit units[] = {
    {Bytes, "MB", 1e6},
    {Bytes, "GB", 1e9},
    {Bytes, "TB", 1e12},
    {Bytes, "MiB", 0x1p20},
    {Bytes, "GiB", 0x1p30},
    {Bytes, "TiB", 0x1p40},
    {Bandwidth, "MB/s", 1e6},
    {Bandwidth, "GB/s", 1e9},
    {Bandwidth, "TB/s", 1e12},
    {Bandwidth, "Gb/s", 1e9 / 8},
    {Bandwidth, "Tb/s", 1e12 / 8},
    {Arithmetic, "GFLOP/s", 1e9},
    {Arithmetic, "TFLOP/s", 1e12},
    {Arithmetic, "PFLOP/s", 1e15},
    {Time, "us", 1e-6},
    {Time, "ms", 1e-3},
    {Time, "s", 1},
    {Time, "min", 60},
};

}  // namespace

double parse_quantity(std::string_view written, Measure measure, const Span& span) {
  double number = 0;
  const auto [end, error] = std::from_chars(written.begin(), written.end(), number);
  std::string_view name(end, written.end());
  while (name.starts_with(' ')) name.remove_prefix(1);
  if (error != std::errc() || !std::isfinite(number) || number < 0)
    runtime::refuse(text("\"{}\" does not start with a number of at least 0", written), {}, span);
  std::vector<std::string_view> names;
  for (const Unit& unit : units) {
    if (unit.measure != measure) continue;
    if (unit.name == name) return number * unit.size;
    names.push_back(unit.name);
  }
  runtime::refuse(
      name.empty() ? text("{} has no unit", written)
                   : text("`{}` is not a unit for this quantity", name),
      text("write a string such as \"{} {}\"; the units are {}", number, names[1], join(names)),
      span);
}

}  // namespace pavo::cluster
