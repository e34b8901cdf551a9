#include "lower/direct_copies.h"

#include <algorithm>

#include "lower/accesses.h"
#include "lower/checks.h"
#include "lower/values.h"

namespace pavo::lowering {
namespace {

constexpr int lane_bytes = 4;
constexpr int chunk_bytes = 16;

/// The points that the swizzle stores where, without it, the target's points would lie. Empty
/// unless the tile's `axis` runs along whole rows of the swizzle's panels.
Points swizzled_points(Context& context, const tile::CopyAsync& copy, const Transfer& target,
                       const Points& indices, int axis) {
  const tile::Buffer& buffer = context.kernel.buffers[copy.target.memory.index];
  if (buffer.swizzle == 0) return target.points;
  const int64_t columns = buffer.swizzle / size_in_bytes(buffer.dtype);
  const int64_t chunk = chunk_bytes / size_in_bytes(buffer.dtype);
  if (copy.shape[axis] % columns != 0) return {};
  Points points = target.points;
  Points expected = indices;
  for (size_t i = 0; i < points.size(); ++i) {
    const Expr column = points[i][axis];
    const Expr start = indices[i].back() - column;
    if (known_divisor(start) % columns != 0) return {};
    const Expr mixed = bit_xor(column % columns / chunk, swizzle_line(buffer, indices[i]));
    points[i][axis] = column / columns * columns + mixed * chunk + column % chunk;
    expected[i].back() = start + points[i][axis];
  }
  return indices_at(context, copy.target, points) == expected ? points : Points{};
}

/// Where the wave's first lane writes, if the others follow it without gaps.
std::optional<Expr> wave_target(const Context& context, const Expr& address) {
  const Crew& crew = context.crew;
  const int lanes = context.program.lanes;
  const Expr wave = Expr::variable("#wave", {0, crew.team.threads / lanes - 1});
  const Expr lane = Expr::variable("#lane", {0, lanes - 1});
  const Expr own = substitute(address, {{crew.thread, wave * lanes + lane}});
  const Expr first = substitute(own, {{lane, 0}});
  if (own != first + lane * lane_bytes || known_divisor(first) % lane_bytes != 0)
    return std::nullopt;
  return substitute(first, {{wave, crew.warp * tile::warp_size / lanes}});
}

}  // namespace

bool copy_directly(Context& context, const tile::CopyAsync& copy, const Layout& layout) {
  const tile::Memory& memory = copy.target.memory;
  const int element = size_in_bytes(tile::dtype_of(context.kernel, memory));
  if (context.program.tensor_bytes.empty() || context.program.lanes != context.target.wave_size ||
      element > lane_bytes || copy.shape.empty()) {
    return false;
  }
  const auto axis = context.forms.contiguous_axis(copy.target, static_cast<int>(copy.shape.size()));
  if (!axis) return false;
  Transfer target = plan_access(context, copy.target, copy.shape, layout, true);
  // Indices that were loaded may differ between lanes in ways that no expression shows.
  if (!target.locate || !all_of(target.masks).is_true()) return false;
  const Points indices = indices_at(context, copy.target, target.points);
  const Points points = swizzled_points(context, copy, target, indices, *axis);
  if (points.empty()) return false;

  const Expr stage = use_stage(context, memory);
  for (size_t i = 0; i < indices.size(); ++i)
    target.addresses[i] = context.memory.unswizzled(memory.index, stage, indices[i]);
  const size_t count = lane_bytes / element;
  Exprs targets;
  for (size_t first = 0; first < points.size(); first += count) {
    const auto address = wave_target(context, target.addresses[first]);
    if (!address || !is_vector(context, target, first, count)) return false;
    targets.push_back(*address);
  }
  const Transfer source = plan_access(context, copy.source, copy.shape, layout, true, points);
  for (size_t i = 0; i < points.size(); ++i) {
    const size_t first = i - i % count;
    if (!is_vector(context, source, first, count) || source.masks[i] != source.masks[first])
      return false;
  }

  Builder& builder = context.builder;
  for (size_t first = 0; first < points.size(); first += count) {
    builder.emit(thread::CopyAsync{
        .target = builder.shared(targets[first / count]),
        .source = builder.address(Space::Global, source.tensor, source.addresses[first]),
        .bytes = lane_bytes,
        .predicate = builder.predicate(source.masks[first]),
        .direct = true});
  }
  return true;
}

}  // namespace pavo::lowering
