#include "lower/layout_choices.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "base/finding.h"
#include "base/text.h"
#include "ir/tile_queries.h"
#include "lower/resources.h"

namespace pavo::lowering {
namespace {

using Family = MatrixInstruction::Family;

int64_t next_power_of_two(int64_t n) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(n)));
}

void append(std::vector<Digit>& axis, const Digit& digit) {
  if (digit.radix > 1) axis.push_back(digit);
}

/// How many threads to put along each axis, of `available`, a power of two. Exact divisions come
/// first, since they need no padding.
tile::Shape deal_threads(const tile::Shape& runs, const std::vector<int>& order,
                         int64_t available) {
  tile::Shape dealt(runs.size(), 1);
  for (const int axis : order) {
    dealt[axis] = std::gcd(runs[axis], available);
    const bool uncoalesced = axis == order[0] && dealt[axis] < 4 && dealt[axis] < runs[axis];
    if (uncoalesced)
      dealt[axis] = std::min({next_power_of_two(runs[axis]), available, int64_t{32}});
    available /= dealt[axis];
  }
  for (; available > 1; available /= 2) {
    const int longest = *std::max_element(order.begin(), order.end(), [&](int a, int b) {
      return ceil_div(runs[a], dealt[a]) < ceil_div(runs[b], dealt[b]);
    });
    if (dealt[longest] >= runs[longest]) break;
    dealt[longest] *= 2;
  }
  return dealt;
}

/// For each value, whether it may have been computed from a product.
std::vector<bool> follow_products(const tile::Kernel& kernel) {
  std::vector<bool> from_product(kernel.values.size(), false);
  for (const tile::Op& op : kernel.ops) {
    const tile::Values operands = tile::operands(op);
    const bool tainted = op.as<tile::Mma>() != nullptr || !op.regions.empty() ||
                         std::any_of(operands.begin(), operands.end(),
                                     [&](tile::ValueId value) { return from_product[value]; });
    for (const tile::ValueId result : op.results) from_product[result] = tainted;
  }
  return from_product;
}

/// Whether the kernel does more with products than accumulate them. Rows are then best kept whole
/// in a warp, where reductions and the next product's left factor need no shared memory.
bool chains_products(const tile::Kernel& kernel, const std::vector<bool>& from_product) {
  return std::ranges::any_of(kernel.ops, [&](const tile::Op& op) {
    const auto* mma = op.as<tile::Mma>();
    const auto* reduce = op.as<tile::Reduce>();
    return (mma != nullptr && from_product[mma->left]) ||
           (reduce != nullptr && from_product[reduce->operand]);
  });
}

/// Extends one instruction's layout of a factor along k.
void repeat_along_k(const ProductPlan& plan, Layout& layout, int axis) {
  std::vector<Digit>& digits = layout.axes[axis];
  if (plan.k_together > 1)
    digits.insert(digits.begin() + 1, register_digit(plan.k_together, layout.registers()));
  append(digits, register_digit(plan.repeats_k / plan.k_together, layout.registers()));
}

/// Factors that AMD's instructions cannot read are widened, which is exact.
std::optional<int> instruction_for(const Target& target, bool is_wgmma, DType factor) {
  if (is_wgmma) return find_matrix_instruction(target, Family::Warpgroup, factor);
  if (target.vendor == Vendor::Nvidia) return find_matrix_instruction(target, Family::Warp, factor);
  const auto native = find_matrix_instruction(target, Family::Wave, factor);
  return native ? native : find_matrix_instruction(target, Family::Wave, DType::F16);
}

void deal_warps(ProductPlan& plan, const tile::Shape& shape, int warps, bool whole_rows) {
  const MatrixInstruction& instruction = matrix_instructions()[plan.instruction];
  int64_t best = Interval::infinity;
  for (int64_t down = warps; down >= 1; --down) {
    if (warps % down != 0) continue;
    const int64_t across = warps / down;
    const int64_t rows = ceil_div(shape[0], down * instruction.m) * instruction.m;
    const int64_t columns = ceil_div(shape[1], across * instruction.n) * instruction.n;
    // The least work for a warp, then the least to load.
    const int64_t cost = rows * columns * 4096 + (whole_rows ? across : rows + columns);
    if (cost >= best) continue;
    best = cost;
    plan.units_m = down;
    plan.units_n = across;
    plan.repeats_m = rows / instruction.m;
    plan.repeats_n = columns / instruction.n;
  }
}

void deal_warpgroups(ProductPlan& plan, const tile::Op& op, const tile::Shape& shape, int64_t k,
                     const tile::Team& team) {
  const MatrixInstruction& instruction = matrix_instructions()[plan.instruction];
  if (team.threads % instruction.threads != 0 || team.first_thread % instruction.threads != 0) {
    throw UserError(FindingKind::Type, op.span, "wgmma needs whole warpgroups",
                    "give this role, and the roles before it, a multiple of 4 warps");
  }
  plan.units_m = team.threads / instruction.threads;
  const int64_t rows = plan.units_m * instruction.m;
  if (shape[0] % rows != 0 || shape[1] % instruction.n != 0 || k % instruction.k != 0) {
    throw UserError(
        FindingKind::Type, op.span,
        text("wgmma cannot multiply ({}, {}) by ({}, {})", shape[0], k, k, shape[1]),
        text("with {} warps and {} factors, m must be a multiple of {}, n of {} and k of {}",
             team.threads / 32, name(instruction.factor), rows, instruction.n, instruction.k));
  }
  plan.repeats_m = shape[0] / rows;
  plan.width = std::min<int64_t>(shape[1], instruction.max_n);
  while (shape[1] % plan.width != 0) plan.width -= instruction.n;
  plan.repeats_n = shape[1] / plan.width;
}

}  // namespace

Layout blocked_layout(const tile::Shape& shape, int threads, int fastest, int64_t vector) {
  Layout layout;
  if (shape.empty()) return layout;
  layout.axes.resize(shape.size());
  std::vector<int> order = {fastest};
  for (auto axis = static_cast<int>(shape.size()) - 1; axis >= 0; --axis) {
    if (axis != fastest) order.push_back(axis);
  }
  vector = std::gcd(vector, shape[fastest]);
  while (vector > 2 && tile::element_count(shape) < vector * threads) vector /= 2;
  tile::Shape runs = shape;
  runs[fastest] /= vector;
  append(layout.axes[fastest], register_digit(vector, 1));

  // Lanes are dealt in powers of two, which shuffles need. An odd factor is made of whole warps.
  const int64_t even = threads & -threads;
  const tile::Shape dealt = deal_threads(runs, order, even);
  int64_t stride = 1;
  for (const int axis : order) {
    append(layout.axes[axis], thread_digit(dealt[axis], stride));
    stride *= dealt[axis];
    runs[axis] = ceil_div(runs[axis], dealt[axis]);
  }
  if (const auto longest = std::max_element(runs.begin(), runs.end()); *longest > 1) {
    append(layout.axes[longest - runs.begin()], thread_digit(threads / even, even));
    *longest = ceil_div(*longest, threads / even);
  }
  stride = vector;
  for (const int axis : order) {
    append(layout.axes[axis], register_digit(runs[axis], stride));
    stride *= runs[axis];
  }
  return layout;
}

Layout interleaved_layout(tile::Shape shape, int threads, int fastest, int axis, Digit lowest) {
  shape[axis] /= lowest.radix;
  if (lowest.source == Digit::Source::Thread) threads /= static_cast<int>(lowest.radix);
  Layout layout = blocked_layout(shape, threads, fastest, 1);
  for (std::vector<Digit>& digits : layout.axes) {
    for (Digit& digit : digits) digit.stride *= digit.source == lowest.source ? lowest.radix : 1;
  }
  layout.axes[axis].insert(layout.axes[axis].begin(), lowest);
  return layout;
}

Layout direct_layout(tile::Shape shape, int threads, int fastest, const tile::Buffer& buffer) {
  const int element = size_in_bytes(buffer.dtype);
  const int64_t columns = buffer.swizzle / element;
  const int64_t panels =
      columns > 0 && shape[fastest] % columns == 0 ? shape[fastest] / columns : 1;
  shape[fastest] /= panels;
  Layout layout = blocked_layout(shape, threads, fastest, std::max(1, 4 / element));
  if (layout.span(fastest) != shape[fastest]) {
    shape[fastest] *= panels;
    return blocked_layout(shape, threads, fastest, std::max(1, 4 / element));
  }
  append(layout.axes[fastest], register_digit(panels, layout.registers()));
  return layout;
}

Layout plain_layout(const tile::Shape& shape, int threads) {
  return blocked_layout(shape, threads, static_cast<int>(shape.size()) - 1, 1);
}

std::optional<Layout> sliced_layout(Layout layout, int axis, int64_t extent) {
  std::vector<Digit>& digits = layout.axes[axis];
  while (layout.span(axis) > extent) {
    if (digits.back().source != Digit::Source::Register) return std::nullopt;
    const int64_t below = layout.span(axis) / digits.back().radix;
    if (below >= extent) {
      digits.pop_back();
    } else if (extent % below == 0) {
      digits.back().radix = extent / below;
    } else {
      return std::nullopt;
    }
  }
  return layout;
}

Layout ProductPlan::left() const {
  const MatrixInstruction& row = matrix_instructions()[instruction];
  Layout layout = row.left;
  append(layout.axes[0], thread_digit(units_m, row.threads));
  repeat_along_k(*this, layout, 1);
  append(layout.axes[0], register_digit(repeats_m, layout.registers()));
  return layout;
}

Layout ProductPlan::right() const {
  const MatrixInstruction& row = matrix_instructions()[instruction];
  Layout layout = row.right;
  append(layout.axes[1], thread_digit(units_n, row.threads * units_m));
  repeat_along_k(*this, layout, 0);
  append(layout.axes[1], register_digit(repeats_n, layout.registers()));
  return layout;
}

Layout ProductPlan::result() const {
  const MatrixInstruction& row = matrix_instructions()[instruction];
  Layout layout = row.accumulator(static_cast<int>(width));
  append(layout.axes[0], thread_digit(units_m, row.threads));
  append(layout.axes[1], thread_digit(units_n, row.threads * units_m));
  append(layout.axes[1], register_digit(repeats_n, layout.registers()));
  append(layout.axes[0], register_digit(repeats_m, layout.registers()));
  return layout;
}

ProductPlan plan_product(const tile::Kernel& kernel, tile::OpId product, const Target& target) {
  const tile::Op& op = kernel.op(product);
  const auto* mma = op.as<tile::Mma>();
  const auto* wgmma = op.as<tile::Wgmma>();
  const DType factor =
      mma != nullptr ? kernel.value(mma->right).dtype : tile::dtype_of(kernel, wgmma->right.memory);
  const auto found = instruction_for(target, mma == nullptr, factor);
  if (!found) {
    throw UserError(FindingKind::Type, op.span,
                    text("{} has no {} for {} factors", target.name,
                         mma != nullptr ? "mma" : "wgmma", name(factor)),
                    "convert both factors with `.to(pv.bf16)` or `.to(pv.f16)`");
  }
  const int64_t k = mma != nullptr ? kernel.value(mma->right).shape[0] : wgmma->right.shape[0];
  const MatrixInstruction& instruction = matrix_instructions()[*found];
  ProductPlan plan{
      .instruction = *found, .repeats_k = ceil_div(k, instruction.k), .width = instruction.n};
  const tile::Shape& shape = kernel.value(op.results[0]).shape;
  const tile::Team team = tile::team_of(kernel, tile::role_of(kernel, product), target.wave_size);
  if (mma != nullptr) {
    const std::vector<bool> from_product = follow_products(kernel);
    deal_warps(plan, shape, team.threads / instruction.threads,
               chains_products(kernel, from_product));
    // A product's result is a left factor only in the instruction's own order.
    if (instruction.family == Family::Wave && plan.repeats_k % 2 == 0 && !from_product[mma->left])
      plan.k_together = 2;
  } else {
    deal_warpgroups(plan, op, shape, k, team);
  }
  return plan;
}

}  // namespace pavo::lowering
