// TMA loads and stores. One call becomes an instruction for each piece that lands densely in the
// buffer: a column panel at a time, and at most 256 rows.
#include <algorithm>

#include "base/text.h"
#include "lower/checks.h"
#include "lower/cluster.h"
#include "lower/operations.h"
#include "lower/values.h"

namespace pavo::lowering {
namespace {

constexpr int64_t longest_side = 256;
constexpr size_t greatest_rank = 5;

struct Piece {
  Exprs coordinates;
  Expr address;
};

struct Pieces {
  int map = 0;
  std::vector<Piece> list;
  /// Whether each multicast partner fetches a share of the rows. If not, the first fetches all.
  bool shared_out = false;
};

[[noreturn]] void fail(const Context& context, std::string message, std::string hint) {
  throw UserError(FindingKind::Type, context.op().span, std::move(message), std::move(hint));
}

/// The greatest multiple of `unit` that divides `extent` and that TMA accepts, or else `unit`.
int64_t side_within(int64_t extent, int64_t unit) {
  if (extent <= longest_side) return extent;
  int64_t side = longest_side / unit * unit;
  while (side > unit && extent % side != 0) side -= unit;
  return extent % side == 0 ? side : 1;
}

void check_orientation(const Context& context, const tile::Box& box) {
  const std::string& name = tile::name_of(context.kernel, box.memory);
  if (box.axes.empty() || !std::is_sorted(box.axes.begin(), box.axes.end()) ||
      box.axes.back() + 1 != static_cast<int>(box.origin.size())) {
    fail(context, text("TMA needs a box whose rows run along the last axis of `{}`", name),
         "copy the box as it lies, and transpose it where it is read");
  }
  if (box.memory.space == Space::Global && box.origin.size() > greatest_rank) {
    fail(context,
         text("TMA handles up to {} axes, and `{}` has {}", greatest_rank, name, box.origin.size()),
         "merge some of its leading axes");
  }
}

/// The extents of one piece, along the axes of the box.
tile::Shape piece_shape(const Context& context, const tile::Box& shared, int64_t rows) {
  const tile::Buffer& buffer = context.kernel.buffers[shared.memory.index];
  const int element = size_in_bytes(buffer.dtype);
  const int64_t columns = shared.shape.back();
  const int unit = (buffer.swizzle != 0 ? buffer.swizzle : 16) / element;
  tile::Shape shape(shared.shape.size(), 1);
  shape.back() = buffer.swizzle != 0 ? unit : side_within(columns, 128 / element);
  if (columns % unit != 0 || shape.back() % unit != 0) {
    fail(context,
         text("TMA cannot move rows of {} elements in or out of `{}`", columns, buffer.name),
         text("use a multiple of {}", columns > longest_side ? 128 / element : unit));
  }
  const bool dense = buffer.swizzle != 0 || shape.back() == buffer.shape.back();
  if (dense && shape.size() > 1 &&
      shared.axes[shape.size() - 2] + 2 == static_cast<int>(buffer.shape.size())) {
    shape[shape.size() - 2] = side_within(rows, 8);
  }
  return shape;
}

int find_map(Context& context, const tile::Box& global, const tile::Shape& piece, int swizzle,
             bool stores) {
  TensorMap map{global.memory.index, tile::Shape(global.origin.size(), 1), swizzle, stores,
                global.sliced_axis};
  for (size_t i = 0; i < piece.size(); ++i) map.box[global.axes[i]] = piece[i];
  std::vector<TensorMap>& maps = context.program.launch.tensor_maps;
  const auto index = static_cast<int>(std::find(maps.begin(), maps.end(), map) - maps.begin());
  if (index == static_cast<int>(maps.size())) maps.push_back(map);
  return index;
}

/// The coordinates of an element of the tensor on the axes of its map, as `TensorMap` describes.
Exprs map_coordinates(Context& context, const tile::Box& box, Exprs element) {
  if (box.sliced_axis == absent) return element;
  const Expr extent = tile::shape_of(context.kernel, box.memory)[box.sliced_axis];
  const Expr rows = min(substitute(extent, context.parameters), slice_reach);
  const Expr stop = max(min(integer(context, box.stop), rows), 0);
  Expr& row = element[box.sliced_axis];
  row = slice_reach + max(min(row - stop, 0), -stop);
  row = context.builder.narrowed(row, {0, slice_reach});
  element.insert(element.begin(), {slice_reach, stop});
  return element;
}

Pieces cut(Context& context, const tile::Box& global, const tile::Box& shared, const Expr& stage,
           const Partners& partners, bool stores) {
  check_orientation(context, global);
  check_orientation(context, shared);
  const tile::Buffer& buffer = context.kernel.buffers[shared.memory.index];
  const int element = size_in_bytes(buffer.dtype);
  const Exprs from = checked_origin(context, global);
  const Exprs to = checked_origin(context, shared);
  if (known_divisor(from.back()) % (16 / element) != 0) {
    fail(context,
         text("this box may not start on a 16-byte boundary in the rows of `{}`",
              tile::name_of(context.kernel, global.memory)),
         text("TMA needs a first column that is plainly a multiple of {}", 16 / element));
  }

  tile::Shape share = shared.shape;
  const size_t rank = share.size();
  Pieces pieces{.shared_out = partners.can_share(share)};
  if (pieces.shared_out) share[rank - 2] /= partners.count;
  const tile::Shape piece = piece_shape(context, shared, rank > 1 ? share[rank - 2] : 1);
  pieces.map = find_map(context, global, piece, buffer.swizzle, stores);

  const int64_t alignment = buffer.swizzle != 0 ? 8 * buffer.swizzle : 128;
  for (int64_t number = 0; number < tile::element_count(share) / tile::element_count(piece);
       ++number) {
    Exprs coordinates = from;
    Exprs indices = to;
    int64_t rest = number;
    for (size_t i = 0; i < rank; ++i) {
      Expr offset = rest % (share[i] / piece[i]) * piece[i];
      rest /= share[i] / piece[i];
      if (pieces.shared_out && i == rank - 2) offset = offset + partners.position * share[i];
      coordinates[global.axes[i]] = coordinates[global.axes[i]] + offset;
      indices[shared.axes[i]] = indices[shared.axes[i]] + offset;
    }
    const Expr address = context.memory.unswizzled(shared.memory.index, stage, indices);
    if (known_divisor(address) % alignment != 0) {
      fail(
          context,
          text("TMA needs this box of `{}` to start on a {}-byte boundary", buffer.name, alignment),
          buffer.swizzle != 0
              ? text("start it at a multiple of 8 rows and of {} columns", buffer.swizzle / element)
              : "move whole rows of the buffer, or pieces of a multiple of 128 bytes");
    }
    pieces.list.push_back({map_coordinates(context, global, coordinates), address});
  }
  return pieces;
}

Expr fits_32_bits(const Expr& coordinate) {
  const Interval range = range_of(DType::I32);
  return between(range.low, coordinate, range.high + 1);
}

}  // namespace

void lower_action(Context& context, const tile::TmaLoad& load) {
  Builder& builder = context.builder;
  const tile::Buffer& buffer = context.kernel.buffers[load.target.memory.index];
  const bool piped = load.barrier.array == absent;
  if (piped && (buffer.pipe == absent || !context.slots.at(load.target.memory.slot).producer)) {
    fail(context, text("`pv.tma_load` into `{}` has no commit to signal", buffer.name),
         "load into a slot that a pipe's `acquire()` gave, or name a `barrier`");
  }
  const Expr stage = use_stage(context, load.target.memory);
  const Partners partners = partners_along(context, load.multicast);
  const Pieces pieces = cut(context, load.source, load.target, stage, partners, false);
  Expr ranks = 0;
  for (int64_t partner = 0; partner < partners.count; ++partner)
    ranks = ranks + pow2(partners.rank(partner));

  builder.when(context.crew.is_leader(), [&] {
    if (partners.count > 1) {
      builder.ghost([&] {
        thread::Observe origins;
        for (const tile::Box* box : {&load.source, &load.target}) {
          for (const ValueId index : box->origin)
            origins.captures.push_back(builder.compute(integer(context, index)));
        }
        if (load.source.stop != absent)
          origins.captures.push_back(builder.compute(integer(context, load.source.stop)));
        builder.emit(std::move(origins));
      });
    }
    const thread::Address barrier = builder.shared(
        piped ? context.memory.full_barrier(buffer.pipe, stage)
              : context.memory.mbarrier(load.barrier.array, integer(context, load.barrier.index)));
    const int64_t bytes = tile::element_count(load.target.shape) * size_in_bytes(buffer.dtype);
    if (piped) builder.emit(thread::MbarrierExpect{barrier, bytes});
    builder.when(pieces.shared_out ? Expr(1) : equal(partners.position, 0), [&] {
      for (const Piece& piece : pieces.list) {
        Regs coordinates;
        for (const Expr& coordinate : piece.coordinates) {
          // A coordinate beyond 32 bits is outside every tensor, and so is its stand-in.
          coordinates.push_back(builder.compute(
              select(fits_32_bits(coordinate), coordinate, -(1 << 30)), DType::I32));
        }
        builder.emit(thread::TmaLoad{
            pieces.map, coordinates, builder.shared(piece.address), barrier,
            partners.count > 1 ? builder.compute(ranks, DType::I32) : absent, load.streaming});
      }
    });
  });
}

void lower_action(Context& context, const tile::TmaStore& store) {
  Builder& builder = context.builder;
  const Pieces pieces =
      cut(context, store.target, store.source, use_stage(context, store.source.memory), {}, true);
  const Exprs origin = checked_origin(context, store.target);
  for (const Expr& coordinate : origin) {
    check(context, FindingKind::Bounds, coordinate >= 0,
          "a TMA store cannot start at the negative index {}", {coordinate}, origin);
  }
  builder.when(context.crew.is_leader(), [&] {
    for (const Piece& piece : pieces.list) {
      Exprs reachable;
      Regs coordinates;
      for (const Expr& coordinate : piece.coordinates) {
        reachable.push_back(fits_32_bits(coordinate));
        coordinates.push_back(builder.compute(coordinate, DType::I32));
      }
      builder.when(all_of(reachable), [&] {
        builder.emit(thread::TmaStore{pieces.map, coordinates, builder.shared(piece.address)});
      });
    }
    builder.emit(thread::CommitGroup{thread::Queue::TmaStore});
  });
}

void lower_action(Context& context, const tile::TmaStoreWait& wait) {
  context.builder.emit(thread::WaitGroups{thread::Queue::TmaStore, wait.pending});
}

}  // namespace pavo::lowering
