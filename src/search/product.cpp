#include "search/product.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "algebra/expr.h"

namespace pavo::search {
namespace {

constexpr int64_t line_bytes = 128;
constexpr double wgmma_rows = 64;
constexpr int64_t least_split_bytes = 4096;
constexpr int64_t most_parts = 32;

constexpr double cycles_a_microsecond = 1900;
/// What an H200 reaches. With slower memory the tilings only differ less.
constexpr double memory_bytes_a_microsecond = 4.2e6;
constexpr double l2_bytes_a_cycle = 11'000;
constexpr double one_processors_bytes_a_cycle = 110;
constexpr double shared_cycles_a_line = 0.66;
/// At the power limit, what is fetched lowers the clock even if it arrives in time.
constexpr double power_cycles_a_byte = 0.0037;
/// Rows that do not start on lines make each step touch two.
constexpr double straddling_factor = 2.1;
constexpr double store_cycles_an_element = 0.058;
constexpr double cluster_cycles_a_line = 5.2;
constexpr double cluster_microseconds = 1.2;
constexpr double second_launch_microseconds = 0.44;
constexpr double part_microseconds_an_element = 2.2e-6;

/// Two limits that are close together cost more than either alone.
double soft_maximum(std::initializer_list<double> limits) {
  constexpr double sharpness = 8;
  double sum = 0;
  for (const double limit : limits) sum += std::pow(limit, sharpness);
  return std::pow(sum, 1 / sharpness);
}

double tile_count(const ProductTiling& tiling, const ProductShape& shape) {
  const auto along = [](int64_t length, int64_t tile, int64_t cluster) {
    return static_cast<double>(ceil_div(length, tile * cluster) * cluster);
  };
  return static_cast<double>(shape.batch) * along(shape.m, tiling.height, tiling.cluster_rows) *
         along(shape.n, tiling.width, tiling.cluster_columns);
}

/// For one line of each row of a tile's factors, while `active` multiprocessors do the same.
double line_cycles(const ProductTiling& tiling, const ProductShape& shape, double active,
                   double processors) {
  const double height = tiling.height;
  const double width = tiling.width;
  const double instructions = height / wgmma_rows;
  const double real_rows = std::min(tiling.height, shape.m);
  const double real_columns = std::min(tiling.width, shape.n);
  const double fetched = (real_rows / tiling.cluster_columns + real_columns / tiling.cluster_rows) *
                         line_bytes * (shape.k_bytes % line_bytes == 0 ? 1 : straddling_factor);

  const double tensor_cores = 2 * instructions * width;
  const double shared =
      shared_cycles_a_line * (instructions * (wgmma_rows + width) + height + width);
  return soft_maximum({tensor_cores, shared, fetched * active / l2_bytes_a_cycle,
                       fetched / one_processors_bytes_a_cycle}) +
         power_cycles_a_byte * fetched * active / processors;
}

double microseconds(const ProductTiling& tiling, const ProductShape& shape, const ProductPlan& plan,
                    double processors) {
  const double items = tile_count(tiling, shape) * plan.parts;
  const double waves = std::ceil(items / processors);
  const double lines = static_cast<double>(plan.steps) * tiling.depth_bytes / line_bytes;
  const bool clustered = tiling.cluster_rows * tiling.cluster_columns > 1;
  const double sums = lines * line_cycles(tiling, shape, std::min(items, processors), processors) +
                      (clustered ? cluster_cycles_a_line * lines : 0);
  const double each_element = plan.parts > 1 ? 2 * store_cycles_an_element
                                             : store_cycles_an_element + shape.finishing_cycles;
  const double epilogue = each_element * tiling.height * tiling.width;
  const double cycles =
      tiling.takes_turns ? waves * std::max(sums, epilogue) + epilogue : waves * (sums + epilogue);

  const double elements = static_cast<double>(shape.m) * shape.n;
  const double bytes =
      (static_cast<double>(shape.m + shape.n) * shape.k_bytes + 2 * elements) * shape.batch;
  double time = soft_maximum({cycles / cycles_a_microsecond, bytes / memory_bytes_a_microsecond});
  if (clustered) time += cluster_microseconds;
  if (plan.parts > 1) {
    time += second_launch_microseconds + part_microseconds_an_element * plan.parts * elements;
  }
  return time;
}

}  // namespace

ProductPlan choose_product(std::span<const ProductTiling> tilings, const ProductShape& shape,
                           int64_t processors) {
  ProductPlan best;
  double least = std::numeric_limits<double>::infinity();
  for (size_t i = 0; i < tilings.size(); ++i) {
    const ProductTiling& tiling = tilings[i];
    const bool splits =
        shape.may_split && shape.k_bytes >= least_split_bytes && !tiling.takes_turns;
    const int64_t filling =
        splits ? static_cast<int64_t>(processors / tile_count(tiling, shape)) : 1;
    const int64_t all_steps = ceil_div(shape.k_bytes, tiling.depth_bytes);
    for (const int64_t parts : {int64_t{1}, filling / 2, filling}) {
      const int64_t steps = ceil_div(all_steps, std::clamp<int64_t>(parts, 1, most_parts));
      const ProductPlan plan = {i, ceil_div(all_steps, steps), steps};
      const double time = microseconds(tiling, shape, plan, processors);
      if (time >= least) continue;
      least = time;
      best = plan;
    }
  }
  return best;
}

}  // namespace pavo::search
