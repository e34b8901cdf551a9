// Asynchronous copies, and their groups.
#include <algorithm>

#include "lower/accesses.h"
#include "lower/direct_copies.h"
#include "lower/operations.h"
#include "lower/proxies.h"

namespace pavo::lowering {
namespace {

Exprs conjuncts(const Expr& condition) {
  return condition.kind() == Expr::Kind::And ? condition.operands() : Exprs{condition};
}

/// Whether `stronger` implies `weaker`, as far as comparing their bounds shows.
bool entails(const Expr& stronger, const Expr& weaker) {
  if (stronger.is_false() || weaker.is_true()) return true;
  const Exprs given = conjuncts(stronger);
  const Exprs wanted = conjuncts(weaker);
  return std::all_of(wanted.begin(), wanted.end(), [&](const Expr& goal) {
    return std::any_of(given.begin(), given.end(), [&](const Expr& fact) {
      const bool bounds = fact.kind() == Expr::Kind::NonNegative && goal.kind() == fact.kind();
      return fact == goal || (bounds && (goal.operands()[0] - fact.operands()[0]).range().low >= 0);
    });
  });
}

/// How many elements from `first` on one cp.async can move; 0 if it cannot move even one. It reads
/// a prefix of its bytes and zeroes the rest.
size_t copy_width(const Context& context, const Transfer& source, const Transfer& target,
                  size_t first) {
  const size_t element = size_in_bytes(source.dtype);
  for (size_t count = 16 / element; count * element >= 4; count /= 2) {
    bool fits =
        is_vector(context, source, first, count) && is_vector(context, target, first, count);
    for (size_t i = first + 1; fits && i < first + count; ++i) {
      fits =
          target.masks[i] == target.masks[first] && entails(source.masks[i], source.masks[i - 1]);
    }
    if (fits) return count;
  }
  return 0;
}

}  // namespace

void lower_action(Context& context, const tile::CopyAsync& copy) {
  Builder& builder = context.builder;
  const Layout& layout = context.layouts.of_op[builder.origin];
  if (copy_directly(context, copy, layout)) return;
  const Transfer source = plan_access(context, copy.source, copy.shape, layout, true);
  const Transfer target = plan_access(context, copy.target, copy.shape, layout, true);
  const int element = size_in_bytes(source.dtype);
  std::vector<size_t> starts = {0};
  while (starts.back() < source.points.size()) {
    const size_t count = copy_width(context, source, target, starts.back());
    if (count == 0) {
      // Finishing at once is one of the things that an asynchronous copy may do.
      store(context, target, load(context, source));
      fence_if_needed(context, copy.target.memory, true);
      return;
    }
    starts.push_back(starts.back() + count);
  }
  for (size_t piece = 0; piece + 1 < starts.size(); ++piece) {
    const size_t first = starts[piece];
    const size_t end = starts[piece + 1];
    builder.when(target.masks[first], [&] {
      thread::CopyAsync lowered{
          builder.shared(target.addresses[first]),
          builder.address(Space::Global, source.tensor, source.addresses[first]),
          static_cast<int>(end - first) * element};
      if (source.masks[first] == source.masks[end - 1]) {
        lowered.predicate = builder.predicate(source.masks[first]);
      } else {
        Expr elements_read = 0;
        for (size_t i = first; i < end; ++i) elements_read = elements_read + source.masks[i];
        lowered.bytes_read = builder.compute(elements_read * element, DType::I32);
      }
      builder.emit(lowered);
    });
  }
}

void lower_action(Context& context, const tile::CopyCommit& /*commit*/) {
  context.builder.emit(thread::CommitGroup{thread::Queue::Copy});
}

void lower_action(Context& context, const tile::CopyWait& wait) {
  context.builder.emit(thread::WaitGroups{thread::Queue::Copy, wait.pending});
  const std::vector<int> buffers = copied_buffers(context.kernel);
  if (std::any_of(buffers.begin(), buffers.end(),
                  [&](int buffer) { return needs_proxy_fence(context.kernel, buffer, true); })) {
    context.builder.emit(thread::Fence{thread::Fence::Kind::AsyncProxy});
  }
}

}  // namespace pavo::lowering
