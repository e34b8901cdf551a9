#include "graph/packed_convolution.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "graph/boxes.h"
#include "graph/products.h"
#include "graph/views.h"

namespace pavo::graph {
namespace {

constexpr int64_t least_channel_pairs = 16;
constexpr int64_t most_widening = 8;
constexpr int64_t panel = 64;  ///< The elements of a box's row, and the rows of a warpgroup.

// A rough H100, in a microsecond.
constexpr double flops_rate = 600e6;
constexpr double cache_rate = 5e6;
constexpr double memory_rate = 3e6;
constexpr double columns_of_a_tile = 256;

int64_t rounded_up(int64_t value, int64_t unit) { return ceil_div(value, unit) * unit; }

/// The digits of `value`, most significant first. The first is not reduced.
Exprs digits_of(Expr value, const Extents& radices) {
  Exprs digits(radices.size());
  for (size_t i = radices.size(); i-- > 0; value = value / radices[i])
    digits[i] = i == 0 ? value : value % radices[i];
  return digits;
}

/// One axis of the window. Position p has the inputs from `p * in_stride + origin` on.
struct Packing {
  int64_t in_stride = 1;
  int64_t in_phases = 1;  ///< Fewer than the stride, if the window skips the others.
  int64_t in_spacing = 1;
  int64_t out_phases = 1;
  int64_t origin = 0;
  int64_t taps = 1;
  int64_t tap_distance = 1;
  int64_t positions = 1;  ///< With the padding.
};

/// The zeros before a row also serve as those after the row before it.
int64_t positions_along(const Packing& packing, int64_t inputs, int64_t outputs) {
  const int64_t computed = ceil_div(outputs, packing.out_phases);
  const int64_t read = computed + (packing.taps - 1) * packing.tap_distance;
  const int64_t last_phase = packing.origin + (packing.in_phases - 1) * packing.in_spacing;
  const int64_t leading_zeros = ceil_div(-last_phase, packing.in_stride);
  const int64_t end_of_inputs = ceil_div(inputs - packing.origin, packing.in_stride);
  return std::min(read, std::max({computed, end_of_inputs, read - leading_zeros}));
}

/// What is free to choose.
struct Shaping {
  /// For each axis, how many times more phases it has than its stride needs.
  Extents widening;
  /// Along this many last axes a position has all the inputs of its window, and there is one tap.
  size_t unfolded = 0;
};

class Packer {
 public:
  Packer(const Graph& graph, const Convolution& convolution, const Shaping& shaping)
      : convolution_(convolution),
        window_(convolution.window),
        inputs_(graph.shape(convolution.x)[1] / convolution.groups),
        outputs_(convolution.shape[1] / convolution.groups) {
    const size_t rank = shaping.widening.size();
    for (size_t axis = 0; axis < rank; ++axis) {
      Packing& packing =
          axes_.emplace_back(pack(axis, shaping.widening[axis], axis + shaping.unfolded >= rank));
      packing.positions = positions_along(packing, graph.shape(convolution.x)[2 + axis],
                                          convolution.shape[2 + axis]);
    }
    // The results go out in vectors if their rows are aligned here as they are in the output.
    int64_t& row = axes_.back().positions;
    int64_t vector = std::gcd(convolution.shape.back(), box_alignment);
    while (rounded_up(row, vector) > row + row / 16) vector /= 2;
    if (axes_.back().out_phases == 1) row = rounded_up(row, vector);
  }

  double microseconds() const {
    const auto columns = static_cast<double>(convolution_.groups * positions());
    const auto depth = static_cast<double>(count(each(&Packing::taps)) * padded_channels());
    const auto rows = static_cast<double>(padded_rows());
    const double tile_rows = std::min(rows, 2.0 * panel);
    const double products = 2 * columns * depth * rows / flops_rate;
    // TMA takes about as long over a short row as over a whole one.
    const double row_bytes =
        2.0 * static_cast<double>(count(each(&Packing::taps)) * std::max(padded_channels(), panel));
    const double boxes =
        columns * row_bytes * rows * (1 / tile_rows + 1 / columns_of_a_tile) / cache_rate;
    const double packed = 2 * (columns * static_cast<double>(padded_channels()) +
                               static_cast<double>(convolution_.groups) * depth * rows);
    const double written = 2 * static_cast<double>(count(convolution_.shape));
    // The three overlap, but not perfectly.
    return std::hypot(products, boxes, (packed + written) / memory_rate) + packed / memory_rate;
  }

  Id build(Graph& graph) const {
    const Id x = packed_input(graph);
    const Id weight = packed_weight(graph);
    const Extents space = {convolution_.groups, rows(), positions(), count(each(&Packing::taps)),
                           padded_channels()};
    const Exprs all = coordinates(space);
    const Exprs taps = digits_of(all[3], each(&Packing::taps));
    Expr distance = 0;
    for (size_t axis = 0; axis < axes_.size(); ++axis)
      distance = distance * axes_[axis].positions + taps[axis] * axes_[axis].tap_distance;
    const Id left = graph.reindex(weight, space, {all[0], all[3], all[1], all[4]});
    const Id right = reindex_or_fill(graph, x, space, {all[0], all[2] + distance, all[4]}, 0);
    return unpacked(graph, sum_of_products(graph, left, right, 2));
  }

 private:
  Packing pack(size_t axis, int64_t widening, bool unfolds) const {
    const int64_t stride = window_.stride[axis];
    const int64_t padding = window_.padding[axis];
    const int64_t reach = (window_.size[axis] - 1) * window_.dilation[axis];
    Packing packing{.in_stride = widening * stride, .out_phases = widening, .origin = -padding};
    int64_t span = (widening - 1) * stride + reach + 1;
    if (convolution_.is_transposed) {
      std::swap(packing.in_stride, packing.out_phases);
      packing.origin = ceil_div(padding - reach, stride);
      span = floor_div(packing.out_phases - 1 + padding, stride) - packing.origin + 1;
    }
    if (unfolds) {
      if (packing.out_phases == 1) packing.in_spacing = window_.dilation[axis];
      packing.in_phases = ceil_div(span, packing.in_spacing);
      return packing;
    }
    packing.in_phases = std::min(packing.in_stride, span);
    packing.tap_distance = widening * stride == 1 ? window_.dilation[axis] : 1;
    packing.taps = ceil_div(span, packing.in_stride * packing.tap_distance);
    return packing;
  }

  Extents each(int64_t Packing::* field) const {
    Extents values;
    for (const Packing& axis : axes_) values.push_back(axis.*field);
    return values;
  }

  int64_t positions() const { return convolution_.shape[0] * count(each(&Packing::positions)); }
  int64_t channels() const { return count(each(&Packing::in_phases)) * inputs_; }
  int64_t rows() const { return count(each(&Packing::out_phases)) * outputs_; }
  // TMA is slow to fill a box with zeros, so they are written out.
  int64_t padded_rows() const { return rounded_up(rows(), rows() > panel ? 2 * panel : panel); }
  int64_t padded_channels() const {
    return channels() > panel ? rounded_up(channels(), panel)
                              : std::max<int64_t>(16, std::bit_ceil<uint64_t>(channels()));
  }

  /// A row's output channel and phases. The last phase counts fastest, as it does in the output.
  std::pair<Expr, Exprs> meaning_of(const Expr& row) const {
    Extents radices = each(&Packing::out_phases);
    radices.insert(radices.end() - 1, outputs_);
    Exprs phases = digits_of(row, radices);
    const Expr output = phases.end()[-2] % outputs_;
    phases.erase(phases.end() - 2);
    return {output, phases};
  }

  Exprs image_and_position(const Expr& flat) const {
    return digits_of(flat, joined({convolution_.shape[0]}, each(&Packing::positions)));
  }

  /// [group, position, (phases, channel)]
  Id packed_input(Graph& graph) const {
    const Extents shape = {convolution_.groups, positions(), padded_channels()};
    const Exprs all = coordinates(shape);
    const Exprs position = image_and_position(all[1]);
    const Exprs phases = digits_of(all.back() / inputs_, each(&Packing::in_phases));
    Exprs index = {position[0], all[0] * inputs_ + all.back() % inputs_};
    for (size_t axis = 0; axis < axes_.size(); ++axis) {
      const Packing& packing = axes_[axis];
      index.push_back(position[1 + axis] * packing.in_stride + phases[axis] * packing.in_spacing +
                      packing.origin);
    }
    const Id packed =
        reindex_or_fill(graph, convolution_.x, shape, index, 0, all.back() < channels());
    return graph.copy(packed, shape);
  }

  /// [group, tap, row, (phases, input channel)]
  Id packed_weight(Graph& graph) const {
    const Extents shape = {convolution_.groups, count(each(&Packing::taps)), padded_rows(),
                           padded_channels()};
    const Exprs all = coordinates(shape);
    const Exprs taps = digits_of(all[1], each(&Packing::taps));
    const auto [output, out_phases] = meaning_of(all[2]);
    const Exprs in_phases = digits_of(all[3] / inputs_, each(&Packing::in_phases));
    const Expr input = all[3] % inputs_;
    Exprs index = convolution_.is_transposed ? Exprs{all[0] * inputs_ + input, output}
                                             : Exprs{all[0] * outputs_ + output, input};
    Expr meets = all[2] < rows() && all[3] < channels();
    for (size_t axis = 0; axis < axes_.size(); ++axis) {
      const Packing& packing = axes_[axis];
      const Expr from = taps[axis] * packing.tap_distance * packing.in_stride +
                        in_phases[axis] * packing.in_spacing + packing.origin;
      const Expr reach =
          window_.padding[axis] + (convolution_.is_transposed
                                       ? out_phases[axis] - from * window_.stride[axis]
                                       : from - out_phases[axis] * window_.stride[axis]);
      index.push_back(reach / window_.dilation[axis]);
      meets = meets && equal(reach % window_.dilation[axis], 0);
    }
    return graph.copy(reindex_or_fill(graph, convolution_.weight, shape, index, 0, meets), shape);
  }

  Id unpacked(Graph& graph, Id sums) const {
    const Exprs all = coordinates(convolution_.shape);
    Expr row = 0;
    Expr position = all[0];
    for (size_t axis = 0; axis < axes_.size(); ++axis) {
      const Packing& packing = axes_[axis];
      if (axis + 1 == axes_.size()) row = row * outputs_ + all[1] % outputs_;
      row = row * packing.out_phases + all[2 + axis] % packing.out_phases;
      position = position * packing.positions + all[2 + axis] / packing.out_phases;
    }
    return graph.scatter(sums, convolution_.shape, {all[1] / outputs_, row, position},
                         places(coordinates(graph.shape(sums))));
  }

  /// Of the sum at [group, row, position].
  Exprs places(const Exprs& sum) const {
    const auto [output, phases] = meaning_of(sum[1]);
    const Exprs position = image_and_position(sum[2]);
    Exprs index = {position[0], sum[0] * outputs_ + output};
    for (size_t axis = 0; axis < axes_.size(); ++axis)
      index.push_back(position[1 + axis] * axes_[axis].out_phases + phases[axis]);
    return index;
  }

  const Convolution& convolution_;
  const Window& window_;
  int64_t inputs_;  ///< Channels of one group.
  int64_t outputs_;
  std::vector<Packing> axes_;
};

/// Counts through all of them. The last axis is never widened, so that rows are read in order.
bool advance(Shaping& shaping) {
  Extents& widening = shaping.widening;
  for (auto at = widening.begin(); at + 1 != widening.end(); ++at) {
    if ((*at *= 2) <= most_widening) return true;
    *at = 1;
  }
  return ++shaping.unfolded <= widening.size();
}

}  // namespace

std::optional<Id> packed_convolution(Graph& graph, const Convolution& convolution) {
  const int64_t pairs = graph.shape(convolution.x)[1] / convolution.groups * convolution.shape[1] /
                        convolution.groups;
  if (!suits_tensor_cores(graph[convolution.x].dtype) || pairs < least_channel_pairs) return {};
  const auto time_of = [&](const Shaping& shaping) {
    return Packer(graph, convolution, shaping).microseconds();
  };
  Shaping best{Extents(convolution.window.size.size(), 1)};
  for (Shaping shaping = best; advance(shaping);) {
    if (time_of(shaping) < time_of(best)) best = shaping;
  }
  return Packer(graph, convolution, best).build(graph);
}

}  // namespace pavo::graph
