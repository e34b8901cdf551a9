#include "verify/access.h"

#include "ir/tile_queries.h"

namespace pavo::prover {

using namespace tile;

namespace {

using Mode = MemoryAccess::Mode;
using Unit = MemoryAccess::Unit;

struct Collector {
  Symbols& symbols;
  std::vector<MemoryAccess> accesses;
  OpId op = absent;

  void add(const Elements& elements, const Shape& shape, Mode mode, Unit unit) {
    MemoryAccess access{op, elements.memory, mode, unit, false, symbols.element(shape)};
    for (const ValueId index : elements.indices) {
      access.indices.push_back(symbols.operand(op, index, access.element));
    }
    access.happens = symbols.reached(op);
    if (elements.mask != absent) {
      access.happens = access.happens && symbols.operand(op, elements.mask, access.element);
    }
    accesses.push_back(std::move(access));
  }

  void add(const Box& box, Mode mode, Unit unit) {
    const bool clipped = box.memory.space == Space::Global;
    MemoryAccess access{op, box.memory, mode, unit, clipped, symbols.element(box.shape)};
    for (const ValueId origin : box.origin) access.indices.push_back(symbols.operand(op, origin));
    for (size_t axis = 0; axis < box.axes.size(); ++axis) {
      Expr& index = access.indices.at(box.axes[axis]);
      index = index + access.element[axis];
    }
    access.happens = symbols.reached(op);
    const Exprs extents = shape_of(symbols.kernel(), box.memory);
    for (size_t axis = 0; clipped && axis < extents.size(); ++axis) {
      access.happens = access.happens && between(0, access.indices[axis], extents[axis]);
    }
    if (box.sliced_axis != absent) {
      access.happens =
          access.happens && access.indices[box.sliced_axis] < symbols.operand(op, box.stop);
    }
    accesses.push_back(std::move(access));
  }

  void operator()(const Load& x) {
    const Kernel& kernel = symbols.kernel();
    add(x.source, kernel.value(kernel.op(op).results.at(0)).shape, Mode::Read, Unit::Thread);
  }
  void operator()(const Store& x) { add(x.target, x.shape, Mode::Write, Unit::Thread); }
  void operator()(const Atomic& x) { add(x.target, x.shape, Mode::Atomic, Unit::Thread); }
  void operator()(const CopyAsync& x) {
    add(x.source, x.shape, Mode::Read, Unit::CopyAsync);
    add(x.target, x.shape, Mode::Write, Unit::CopyAsync);
  }
  void operator()(const TmaLoad& x) {
    add(x.source, Mode::Read, Unit::TmaLoad);
    add(x.target, Mode::Write, Unit::TmaLoad);
  }
  void operator()(const TmaStore& x) {
    add(x.source, Mode::Read, Unit::TmaStore);
    add(x.target, Mode::Write, Unit::TmaStore);
  }
  void operator()(const Wgmma& x) {
    if (const auto* left = std::get_if<Box>(&x.left)) add(*left, Mode::Read, Unit::Wgmma);
    add(x.right, Mode::Read, Unit::Wgmma);
  }
  void operator()(const auto& /*other*/) {}
};

}  // namespace

std::vector<MemoryAccess> memory_accesses(Symbols& symbols) {
  Collector collector{symbols};
  for (const Op& op : symbols.kernel().ops) {
    ++collector.op;
    std::visit(collector, op.action);
  }
  return std::move(collector.accesses);
}

}  // namespace pavo::prover
