#include "lower/scratch.h"

#include <algorithm>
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

}  // namespace

std::vector<Regs> run_exchanges(Context& context, const std::vector<Exchange>& exchanges) {
  if (exchanges.empty()) return {};
  Crew& crew = context.crew;
  const auto dtype_of = [&](const Exchange& one) {
    return context.builder.dtype(one.tile.regs[0]);
  };

  synchronise(context, true);  // The last exchange has been read.
  std::vector<Staging> stagings;
  int64_t used = 0;
  for (const Exchange& one : exchanges) {
    const Staging& staging = stagings.emplace_back(one, dtype_of(one), crew.scratch + used);
    used += staging.bytes;
    const Layout& layout = one.tile.layout;
    store(context,
          staging.transfer(one.shape, dtype_of(one), points_of(context, layout),
                           layout.is_first_holder(crew.thread)),
          one.tile.regs);
  }
  crew.scratch_bytes = std::max(crew.scratch_bytes, used);
  synchronise(context, true);

  std::vector<Regs> received;
  for (size_t i = 0; i < exchanges.size(); ++i) {
    received.push_back(receive(context, exchanges[i], stagings[i], dtype_of(exchanges[i])));
  }
  return received;
}

}  // namespace pavo::lowering
