// Matrix products on the tensor cores.
#include <set>

#include "base/text.h"
#include "lower/checks.h"
#include "lower/layout_choices.h"
#include "lower/operations.h"
#include "lower/resources.h"
#include "lower/values.h"
#include "target/descriptor.h"

namespace pavo::lowering {
namespace {

/// What the assembler needs in a thread beside one wgmma's accumulator.
constexpr int registers_beside_accumulator = 26;

/// The `index`-th of `count` equal parts.
Regs part(const Regs& regs, int64_t index, int64_t count) {
  const int64_t size = static_cast<int64_t>(regs.size()) / count;
  return {regs.begin() + index * size, regs.begin() + (index + 1) * size};
}

Regs joined(const std::vector<Regs>& parts) {
  Regs regs;
  for (const Regs& one : parts) regs.insert(regs.end(), one.begin(), one.end());
  return regs;
}

Regs zero_padding(Context& context, const Regs& regs, const Points& points,
                  const tile::Shape& shape) {
  Exprs real;
  for (const Point& point : points) real.push_back(inside(point, shape));
  return masked(context, regs, real, context.builder.literal(context.builder.dtype(regs[0]), 0));
}

bool is_zero(const tile::Kernel& kernel, ValueId value) {
  const auto* constant = kernel.definer(value).as<tile::Constant>();
  return constant != nullptr && constant->real == 0;
}

/// A wgmma factor in shared memory.
class SharedFactor {
 public:
  /// `k_axis` is the axis of the box that is summed over.
  SharedFactor(Context& context, const tile::Box& box, int k_axis,
               const MatrixInstruction& instruction)
      : context_(context),
        box_(box),
        buffer_(context.kernel.buffers[box.memory.index]),
        stage_(use_stage(context, box.memory)),
        origin_(checked_origin(context, box)),
        k_axis_(k_axis) {
    const auto rank = static_cast<int>(origin_.size());
    if (buffer_.swizzle == 0) fail("has no swizzle", "declare it with `swizzle=128`, 64 or 32");
    if (std::min(box.axes[0], box.axes[1]) != rank - 2) {
      fail("is not read along its last two axes", "index the leading axes and keep the last two");
    }
    if (transposed() && !instruction.transposes) {
      fail(text("holds {} with k across its rows", name(buffer_.dtype)),
           "8-bit factors must have k along their last axis");
    }
  }

  bool transposed() const { return box_.axes[k_axis_] != static_cast<int>(origin_.size()) - 1; }

  /// For the instruction whose part starts at `row`, along m or n, and `k`.
  Reg descriptor(const Expr& row, int64_t k) const {
    Exprs corner = origin_;
    corner[box_.axes[k_axis_]] = corner[box_.axes[k_axis_]] + k;
    corner[box_.axes[1 - k_axis_]] = corner[box_.axes[1 - k_axis_]] + row;
    const int columns = (transposed() ? buffer_.swizzle : 32) / size_in_bytes(buffer_.dtype);
    if (known_divisor(corner[corner.size() - 2]) % 8 != 0 ||
        known_divisor(corner.back()) % columns != 0) {
      fail("is read from a corner that may not be aligned",
           text("start the box at a multiple of 8 rows and of {} columns", columns));
    }
    const int buffer = box_.memory.index;
    const MatrixDescriptor fields{
        .leading = transposed() ? context_.memory.panel_bytes(buffer) : 16,
        .stride = 8 * buffer_.swizzle,
        .swizzle = buffer_.swizzle};
    // The constant goes with the fields, so that one addition makes each descriptor of a tile.
    const Expr start =
        (context_.shared_base + context_.memory.unswizzled(buffer, stage_, corner)) / 16;
    const int64_t constant = start.kind() == Expr::Kind::Sum ? start.value() : 0;
    Builder& builder = context_.builder;
    const Reg fixed = builder.literal(DType::I64, static_cast<int64_t>(fields.encode()) + constant);
    return builder.map(Function::Add, DType::I64,
                       {{builder.compute(start - constant, DType::I64)}, {fixed}})[0];
  }

 private:
  [[noreturn]] void fail(const std::string& problem, std::string hint) const {
    throw UserError(FindingKind::Type, context_.op().span,
                    text("wgmma cannot read `{}`, which {}", buffer_.name, problem),
                    std::move(hint));
  }

  Context& context_;
  const tile::Box& box_;
  const tile::Buffer& buffer_;
  Expr stage_;
  Exprs origin_;
  int k_axis_;
};

void check_accumulator_fits(const Context& context, const ProductPlan& plan) {
  const int64_t needed = plan.width / 2 + registers_beside_accumulator;
  const int available = registers_of(context.kernel, context.target, context.crew.role);
  if (needed <= available) return;
  throw UserError(
      FindingKind::Resource, context.op().span,
      text("a wgmma {} columns wide needs {} registers in each thread, and there are {}",
           plan.width, needed, available),
      "give the role more `registers`, or use a narrower tile");
}

/// Whether the value is plainly computed anew on each trip of the loop.
bool varies_in(const tile::Kernel& kernel, OpId loop, ValueId value) {
  std::set<ValueId> seen;
  for (tile::Values pending = {value}; !pending.empty();) {
    const ValueId next = pending.back();
    pending.pop_back();
    const OpId id = kernel.value(next).definer;
    if (id < loop || !seen.insert(next).second) continue;
    const tile::Op& op = kernel.op(id);
    const auto* load = op.as<tile::Load>();
    if (id == loop || op.as<tile::Wgmma>() != nullptr ||
        (load != nullptr && load->source.memory.space == Space::Shared)) {
      return true;
    }
    const tile::Values operands = tile::operands(op);
    pending.insert(pending.end(), operands.begin(), operands.end());
    for (const tile::Region& region : op.regions)
      pending.insert(pending.end(), region.yields.begin(), region.yields.end());
  }
  return false;
}

/// Whether the innermost loop around the current wgmma may give it the same factor on every trip.
bool may_be_invariant(const Context& context, ValueId factor) {
  const tile::Kernel& kernel = context.kernel;
  OpId loop = context.op().parent;
  while (loop != kernel.grid && kernel.op(loop).as<tile::For>() == nullptr)
    loop = kernel.op(loop).parent;
  return !varies_in(kernel, loop, factor);
}

}  // namespace

void lower_action(Context& context, const tile::Mma& mma) {
  Builder& builder = context.builder;
  const ProductPlan plan = plan_product(context.kernel, builder.origin, context.target);
  const Points left_points = points_of(context, plan.left());
  const Points right_points = points_of(context, plan.right());
  const std::vector<Regs> fetched =
      fetch_all(context, {{mma.left, left_points},
                          {mma.right, right_points},
                          {mma.accumulator, points_of(context, plan.result())}});
  const auto factor = [&](const Regs& regs, const Points& points, ValueId value) {
    return builder.convert(zero_padding(context, regs, points, context.shape(value)),
                           matrix_instructions()[plan.instruction].factor);
  };
  const Regs left = factor(fetched[0], left_points, mma.left);
  const Regs right = factor(fetched[1], right_points, mma.right);

  const int64_t blocks = plan.repeats_m * plan.repeats_n;
  std::vector<Regs> sums;
  for (int64_t block = 0; block < blocks; ++block) sums.push_back(part(fetched[2], block, blocks));
  for (int64_t k = 0; k < plan.repeats_k; ++k) {
    for (int64_t block = 0; block < blocks; ++block) {
      const Regs results = builder.allocate(DType::F32, static_cast<int64_t>(sums[block].size()));
      builder.emit(thread::Mma{
          plan.instruction, results,
          part(left, block / plan.repeats_n * plan.repeats_k + k, plan.repeats_m * plan.repeats_k),
          part(right, block % plan.repeats_n * plan.repeats_k + k, plan.repeats_n * plan.repeats_k),
          std::exchange(sums[block], results)});
    }
  }
  bind(context, context.result(), plan.result(), joined(sums));
}

void lower_action(Context& context, const tile::Wgmma& wgmma) {
  Builder& builder = context.builder;
  const ProductPlan plan = plan_product(context.kernel, builder.origin, context.target);
  const MatrixInstruction& instruction = matrix_instructions()[plan.instruction];
  check_accumulator_fits(context, plan);

  const SharedFactor right(context, wgmma.right, 0, instruction);
  std::optional<SharedFactor> shared_left;
  Regs left;
  if (const auto* box = std::get_if<tile::Box>(&wgmma.left)) {
    shared_left.emplace(context, *box, 1, instruction);
  } else {
    const ValueId factor = std::get<ValueId>(wgmma.left);
    left = fetch(context, factor, points_of(context, plan.left()));
    const std::string& name = context.kernel.value(factor).name;
    if (!name.empty() && !context.forms.is_free(factor)) context.crew.factors.emplace(name, left);
  }
  const int64_t blocks = plan.repeats_m * plan.repeats_n;
  std::vector<Regs> sums(blocks);
  if (wgmma.accumulator != absent && !is_zero(context.kernel, wgmma.accumulator)) {
    const Regs initial = fetch(context, wgmma.accumulator, points_of(context, plan.result()), true);
    for (int64_t block = 0; block < blocks; ++block) sums[block] = part(initial, block, blocks);
  }

  std::vector<thread::Wgmma> steps;
  for (int64_t k = 0; k < plan.repeats_k; ++k) {
    for (int64_t block = 0; block < blocks; ++block) {
      const int64_t m = block / plan.repeats_n;
      thread::Wgmma step{plan.instruction, builder.allocate(DType::F32, plan.width / 2)};
      if (shared_left) {
        const Expr row = (m * plan.units_m + context.crew.warp / 4) * instruction.m;
        step.left_descriptor = shared_left->descriptor(row, k * instruction.k);
        step.left_transposed = shared_left->transposed();
      } else {
        step.left = part(left, m * plan.repeats_k + k, plan.repeats_m * plan.repeats_k);
      }
      step.right_descriptor =
          right.descriptor(block % plan.repeats_n * plan.width, k * instruction.k);
      step.right_transposed = right.transposed();
      step.accumulator = std::exchange(sums[block], step.results);
      steps.push_back(std::move(step));
    }
  }
  // The pins keep whatever computes the register operands above the fence.
  builder.emit(
      thread::Pin{left, !shared_left && may_be_invariant(context, std::get<ValueId>(wgmma.left))});
  for (int64_t block = 0; block < blocks; ++block)
    builder.emit(thread::Pin{steps[block].accumulator});
  builder.emit(thread::Fence{thread::Fence::Kind::WgmmaIssue});
  for (thread::Wgmma& step : steps) builder.emit(std::move(step));
  builder.emit(thread::CommitGroup{thread::Queue::Wgmma});
  bind(context, context.result(), plan.result(), joined(sums));
}

void lower_action(Context& context, const tile::WgmmaWait& wait) {
  context.builder.emit(thread::WaitGroups{thread::Queue::Wgmma, wait.pending});
}

}  // namespace pavo::lowering
