#include "lower/scratch.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "lower/barriers.h"
#include "lower/transfer.h"
#include "lower/values.h"

namespace pavo::lowering {
namespace {

/// Lower for the axis along which a writer's registers, or else its neighbours, are consecutive.
int64_t slowness(const std::vector<Digit>& axis) {
  if (axis.empty()) return Interval::infinity;
  return axis[0].stride * 2 + (axis[0].source == Digit::Source::Thread ? 1 : 0);
}

/// A tile's place in scratch memory.
struct Staging {
  Expr base;
  std::vector<int64_t> strides;
  int64_t bytes = 0;
  int slowest = 0;  ///< The axis with the largest stride.

  Staging(const Exchange& exchange, DType dtype, Expr base)
      : base(std::move(base)), strides(exchange.shape.size()) {
    std::vector<int> order(strides.size());
    std::iota(order.rbegin(), order.rend(), 0);
    const Layout& layout = exchange.tile.layout;
    std::stable_sort(order.begin(), order.end(), [&](int a, int b) {
      return slowness(layout.axes[a]) < slowness(layout.axes[b]);
    });
    bytes = size_in_bytes(dtype);
    for (const int axis : order) {
      strides[axis] = bytes;
      slowest = exchange.shape[axis] > 1 ? axis : slowest;
      bytes *= exchange.shape[axis];
      // An odd number of 16-byte chunks puts eight successive rows in different banks.
      if (axis == order[0] && order.size() > 1 && bytes % 32 == 0) bytes += 16;
    }
    bytes = round_up(bytes, 16);
  }

  Transfer transfer(const tile::Shape& shape, DType dtype, const Points& points,
                    const Expr& active) const {
    Transfer result{.dtype = dtype, .points = points};
    result.locate = [this](const Points& wanted) {
      Exprs addresses;
      for (const Point& point : wanted) {
        Expr address = base;
        for (size_t axis = 0; axis < point.size(); ++axis)
          address = address + point[axis] * strides[axis];
        addresses.push_back(address);
      }
      return addresses;
    };
    result.addresses = result.locate(points);
    for (const Point& point : points) result.masks.push_back(active && inside(point, shape));
    return result;
  }
};

/// Reads each distinct point once.
Regs receive(Context& context, const Exchange& exchange, const Staging& staging, DType dtype) {
  Points distinct;
  std::vector<size_t> positions;
  for (const Point& point : exchange.points) {
    const auto found = std::find(distinct.begin(), distinct.end(), point);
    positions.push_back(found - distinct.begin());
    if (found == distinct.end()) distinct.push_back(point);
  }
  const Regs loaded = load(context, staging.transfer(exchange.shape, dtype, distinct, 1));
  Regs regs;
  for (const size_t position : positions) regs.push_back(loaded[position]);
  return regs;
}

/// For a tile that does not fit at once: `count` of its slices at a time.
Regs exchange_in_rounds(Context& context, const Exchange& one, DType dtype, int64_t count) {
  Crew& crew = context.crew;
  Staging staging(one, dtype, crew.scratch);
  const int axis = staging.slowest;
  crew.scratch_bytes = std::max(crew.scratch_bytes, round_up(count * staging.strides[axis], 16));
  Regs received;
  for (int64_t first = 0; first < one.shape[axis]; first += count) {
    staging.base = crew.scratch - first * staging.strides[axis];
    const auto part = [&](const Points& points, const Expr& active) {
      Transfer transfer = staging.transfer(one.shape, dtype, points, active);
      for (size_t i = 0; i < points.size(); ++i)
        transfer.masks[i] = transfer.masks[i] && between(first, points[i][axis], first + count);
      return transfer;
    };
    const Layout& layout = one.tile.layout;
    synchronise(context, true);
    store(context, part(points_of(context, layout), layout.is_first_holder(crew.thread)),
          one.tile.regs);
    synchronise(context, true);
    received = load(context, part(one.points, 1), received);
  }
  return received;
}

/// The most scratch that a copy should take. Only AMD is so short of it that rounds are worth their
/// barriers.
int64_t room_for_scratch(const Context& context) {
  if (context.target.vendor != Vendor::Amd) return Interval::infinity;
  const int64_t free = context.target.max_shared_bytes - round_up(context.memory.bytes(), 16);
  return free / context.crew.team.copies / 16 * 16;
}

}  // namespace

std::vector<Regs> run_exchanges(Context& context, const std::vector<Exchange>& exchanges) {
  if (exchanges.empty()) return {};
  Crew& crew = context.crew;
  const auto dtype_of = [&](const Exchange& one) {
    return context.builder.dtype(one.tile.regs[0]);
  };

  std::vector<Staging> stagings;
  int64_t used = 0;
  for (const Exchange& one : exchanges)
    used += stagings.emplace_back(one, dtype_of(one), crew.scratch + used).bytes;
  std::vector<Regs> received;
  if (const int64_t room = room_for_scratch(context); used > room) {
    if (exchanges.size() > 1) {
      for (const Exchange& one : exchanges) received.push_back(run_exchanges(context, {one})[0]);
      return received;
    }
    const Staging& whole = stagings[0];
    if (const int64_t slices = whole.strides.empty() ? 0 : room / whole.strides[whole.slowest];
        slices > 0) {
      return {exchange_in_rounds(context, exchanges[0], dtype_of(exchanges[0]),
                                 std::bit_floor<uint64_t>(slices))};
    }
  }

  synchronise(context, true);  // The last exchange has been read.
  for (size_t i = 0; i < exchanges.size(); ++i) {
    const Exchange& one = exchanges[i];
    const Layout& layout = one.tile.layout;
    store(context,
          stagings[i].transfer(one.shape, dtype_of(one), points_of(context, layout),
                               layout.is_first_holder(crew.thread)),
          one.tile.regs);
  }
  crew.scratch_bytes = std::max(crew.scratch_bytes, used);
  synchronise(context, true);

  for (size_t i = 0; i < exchanges.size(); ++i) {
    received.push_back(receive(context, exchanges[i], stagings[i], dtype_of(exchanges[i])));
  }
  return received;
}

}  // namespace pavo::lowering
