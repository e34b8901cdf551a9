#include "lower/transfer.h"

#include <algorithm>

namespace pavo::lowering {
namespace {

constexpr size_t widest_bytes = 16;

/// The elements that one instruction moves.
struct Piece {
  size_t first = 0;
  size_t count = 1;
  Expr address;
  bool matrix = false;
  bool transposed = false;
};

/// Finds runs of registers that ldmatrix or stmatrix can move. The thread is written as
/// 32 warp + 4 row + pair, and the addresses are asked for in those terms.
class MatrixFinder {
 public:
  MatrixFinder(const Context& context, const Transfer& transfer)
      : transfer_(transfer),
        thread_(context.crew.thread),
        warp_(Expr::variable("#warp", {0, context.crew.team.threads / 32 - 1})) {
    for (const Point& point : transfer.points) {
      points_.push_back(replaced(point, {{thread_, 32 * warp_ + 4 * row_ + pair_}}));
    }
    addresses_ = transfer.locate(points_);
  }

  std::optional<Piece> find(size_t first) const {
    for (const size_t count : {8, 4, 2}) {
      for (const bool transposed : {false, true}) {
        if (first + count > points_.size() || !are_matrices(first, count, transposed)) continue;
        if (const auto point = row_start(first, count / 2, transposed)) {
          return Piece{first, count, transfer_.locate({*point})[0], true, transposed};
        }
      }
    }
    return std::nullopt;
  }

 private:
  static Point replaced(Point point, const ExprMap<Expr>& replacements) {
    for (Expr& coordinate : point) coordinate = substitute(coordinate, replacements);
    return point;
  }

  /// Whether element `i` lies `step` bytes on for each unit of `along`, from an aligned row.
  bool advances(size_t i, const Expr& along, int64_t step) const {
    const Expr start = substitute(addresses_[i], {{along, 0}});
    return known_divisor(start) % 16 == 0 && addresses_[i] == start + along * step;
  }

  bool are_matrices(size_t first, size_t count, bool transposed) const {
    for (size_t i = first; i < first + count; i += 2) {
      if (!transfer_.masks[i].is_true() || !transfer_.masks[i + 1].is_true()) return false;
      const bool fits = transposed
                            ? advances(i, row_, 2) && advances(i + 1, row_, 2)
                            : advances(i, pair_, 4) && addresses_[i + 1] == addresses_[i] + 2;
      if (!fits) return false;
    }
    return true;
  }

  /// The point whose address this lane must give, if the matrices are evenly spaced.
  std::optional<Point> row_start(size_t first, size_t matrices, bool transposed) const {
    const Expr row = thread_ % 8;
    const Expr matrix = thread_ / 8 % matrices;
    Point point = replaced(points_[first], {{warp_, thread_ / 32},
                                            {row_, transposed ? Expr(0) : row},
                                            {pair_, transposed ? row / 2 : Expr(0)}});
    for (size_t axis = 0; axis < point.size(); ++axis) {
      const auto offset = [&](size_t i) {
        return i < 2 * matrices ? points_[first + i][axis] - points_[first][axis] : Expr(0);
      };
      for (size_t i = 0; i < 2 * matrices; ++i) {
        const Expr even = offset(1) * (i % 2) + offset(2) * (i / 2 % 2) + offset(4) * (i / 4);
        if (!offset(i).is_constant() || offset(i) != even) return std::nullopt;
      }
      point[axis] = point[axis] + offset(2) * (matrix % 2) + offset(4) * (matrix / 2) +
                    (transposed ? offset(1) * (row % 2) : Expr(0));
    }
    return point;
  }

  const Transfer& transfer_;
  Expr thread_;
  Expr warp_;
  Expr row_ = Expr::variable("#row", {0, 7});
  Expr pair_ = Expr::variable("#pair", {0, 3});
  Points points_;
  Exprs addresses_;
};

Piece widest_vector(const Context& context, const Transfer& transfer, size_t first) {
  size_t count = transfer.dtype == DType::Bool ? 1 : widest_bytes / size_in_bytes(transfer.dtype);
  for (; count > 1; count /= 2) {
    if (!is_vector(context, transfer, first, count)) continue;
    const auto masks = transfer.masks.begin() + static_cast<ptrdiff_t>(first);
    if (std::count(masks, masks + static_cast<ptrdiff_t>(count), *masks) ==
        static_cast<ptrdiff_t>(count))
      break;
  }
  return {first, count, transfer.addresses[first]};
}

std::vector<Piece> cut(const Context& context, const Transfer& transfer, bool matrices_exist) {
  const bool may_use_matrices = matrices_exist && transfer.space == Space::Shared &&
                                transfer.locate && size_in_bytes(transfer.dtype) == 2 &&
                                transfer.points.size() > 1;
  std::optional<MatrixFinder> finder;
  std::vector<Piece> pieces;
  for (size_t first = 0; first < transfer.points.size(); first += pieces.back().count) {
    Piece piece = widest_vector(context, transfer, first);
    if (may_use_matrices && piece.count <= 2) {
      if (!finder) finder.emplace(context, transfer);
      if (const auto matrix = finder->find(first); matrix && matrix->count > piece.count)
        piece = *matrix;
    }
    pieces.push_back(std::move(piece));
  }
  std::erase_if(pieces, [&](const Piece& piece) { return transfer.masks[piece.first].is_false(); });
  return pieces;
}

Regs part(const Regs& regs, const Piece& piece) {
  const auto first = regs.begin() + static_cast<ptrdiff_t>(piece.first);
  return {first, first + static_cast<ptrdiff_t>(piece.count)};
}

}  // namespace

bool is_vector(const Context& context, const Transfer& transfer, size_t first, size_t count) {
  const int64_t element = size_in_bytes(transfer.dtype);
  const int64_t bytes = element * static_cast<int64_t>(count);
  const Expr& start = transfer.addresses[first];
  if (first + count > transfer.addresses.size() || known_divisor(start) % bytes != 0) return false;
  if (transfer.space == Space::Global && context.alignment[transfer.tensor] % bytes != 0)
    return false;
  for (size_t i = 1; i < count; ++i) {
    if (transfer.addresses[first + i] != start + element * static_cast<int64_t>(i)) return false;
  }
  return true;
}

Regs load(Context& context, const Transfer& transfer, const Regs& fill) {
  Builder& builder = context.builder;
  Regs results = builder.allocate(transfer.dtype, static_cast<int64_t>(transfer.points.size()));
  if (!all_of(transfer.masks).is_true()) {
    builder.emit(thread::Move{
        results, fill.empty() ? Regs(results.size(), builder.literal(transfer.dtype, 0)) : fill});
  }
  const bool zeros = std::ranges::all_of(
      fill, [&](Reg reg) { return context.program.registers[reg].literal == 0; });
  for (const Piece& piece : cut(context, transfer, context.target.has_ldmatrix)) {
    const thread::Address address = builder.address(transfer.space, transfer.tensor, piece.address);
    if (piece.matrix) {
      builder.emit(thread::LoadMatrix{part(results, piece), address, piece.transposed});
    } else {
      builder.emit(thread::Load{part(results, piece), address,
                                builder.predicate(transfer.masks[piece.first]), zeros});
    }
  }
  return results;
}

void store(Context& context, const Transfer& transfer, const Regs& sources) {
  Builder& builder = context.builder;
  for (const Piece& piece : cut(context, transfer, context.target.has_stmatrix)) {
    const thread::Address address = builder.address(transfer.space, transfer.tensor, piece.address);
    if (piece.matrix) {
      builder.emit(thread::StoreMatrix{part(sources, piece), address, piece.transposed});
    } else {
      builder.emit(thread::Store{part(sources, piece), address,
                                 builder.predicate(transfer.masks[piece.first])});
    }
  }
}

}  // namespace pavo::lowering
