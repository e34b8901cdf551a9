#include "search/work.h"

#include <algorithm>
#include <optional>

#include "ir/tile_queries.h"

namespace pavo::search {
namespace {

using namespace tile;

/// Items are taken at so many places along the grid's diagonal, and a loop's trips likewise.
constexpr int64_t item_samples = 8;
constexpr int64_t trip_samples = 16;

class Walk {
 public:
  Walk(const Kernel& kernel, const NamedIntegers& integers)
      : kernel_(kernel),
        integers_(integers),
        known_(kernel.values.size()),
        times_(kernel.ops.size()),
        is_guessed_(kernel.ops.size()) {
    walk(kernel.body, 1, true);
  }

  void report(const std::function<void(const Execution&)>& visit) const {
    for (size_t id = 0; id < times_.size(); ++id) {
      if (times_[id] > 0) visit({kernel_.ops[id], times_[id], !is_guessed_[id]});
    }
  }

 private:
  void walk(const Region& region, double times, bool is_certain) {
    for (const OpId id : region.ops) {
      const Op& op = kernel_.op(id);
      if (const auto* skip = op.as<Skip>()) {
        if (known_[skip->condition].value_or(0) != 0) return;
        is_certain = is_certain && known_[skip->condition];
      } else if (op.regions.empty()) {
        note_value(op);
        times_[id] += times;
        is_guessed_[id] = is_guessed_[id] || !is_certain;
      } else {
        control(op, times, is_certain);
      }
    }
  }

  void note_value(const Op& op) {
    if (op.results.size() != 1 || is_float(kernel_.value(op.results[0]).dtype)) return;
    std::optional<int64_t>& result = known_[op.results[0]];
    result.reset();
    if (const auto* constant = op.as<Constant>()) result = constant->integer;
    if (const auto* dimension = op.as<Dimension>()) result = value_of(dimension->extent, integers_);
    if (op.as<ThreadId>() != nullptr) result = 0;
    if (const auto* scalar = op.as<ScalarArgument>()) {
      result = value_of(kernel_.contract.scalars[scalar->index].variable(), integers_);
    }
    const auto* map = op.as<Map>();
    if (map == nullptr) return;
    Exprs operands;
    for (const ValueId operand : map->operands) {
      if (!known_[operand]) return;
      operands.emplace_back(*known_[operand]);
    }
    const bool on_bools = kernel_.value(map->operands.back()).dtype == DType::Bool;
    const Expr value = apply(map->function, operands, on_bools).value_or(operands[0]);
    if (value.is_constant()) result = value.value();
  }

  void loop(const For& range, const Region& body, double times, bool is_certain) {
    known_[body.arguments[0]].reset();
    if (!known_[range.start] || !known_[range.stop] || known_[range.step].value_or(0) == 0) {
      return walk(body, times, false);
    }
    const int64_t start = *known_[range.start];
    const int64_t step = *known_[range.step];
    const int64_t trips = ceil_div(*known_[range.stop] - start, step);
    const int64_t samples = std::min(trips, depth_ == 0 ? trip_samples : 1);
    ++depth_;
    for (int64_t i = 0; i < samples; ++i) {
      known_[body.arguments[0]] = start + (2 * i + 1) * trips / (2 * samples) * step;
      walk(body, times * static_cast<double>(trips) / static_cast<double>(samples), is_certain);
    }
    --depth_;
  }

  void control(const Op& op, double times, bool is_certain) {
    const Region& body = op.regions[0];
    is_certain = is_certain && !op.per_thread;
    if (const auto* range = op.as<For>()) {
      loop(*range, body, times, is_certain);
    } else if (const auto* branch = op.as<If>()) {
      const std::optional<int64_t> condition = known_[branch->condition];
      walk(op.regions[condition == 0 ? 1 : 0], times, is_certain && condition);
    } else if (const auto* role = op.as<Role>()) {
      known_[body.arguments[0]] = 0;
      walk(body, times * (role->alternate ? 1 : role->copies), is_certain);
    } else if (const auto* grid = op.as<Grid>()) {
      for (int64_t i = 0; i < item_samples; ++i) {
        for (size_t axis = 0; axis < grid->extents.size(); ++axis) {
          known_[body.arguments[axis]] =
              value_of(grid->extents[axis], integers_) * (2 * i + 1) / (2 * item_samples);
        }
        walk(body, times / item_samples, is_certain);
      }
    }
  }

  const Kernel& kernel_;
  const NamedIntegers& integers_;
  std::vector<std::optional<int64_t>> known_;
  std::vector<double> times_;
  std::vector<bool> is_guessed_;
  int depth_ = 0;
};

}  // namespace

int64_t value_of(const Expr& expr, const NamedIntegers& integers) {
  return evaluate(expr, [&](const Expr& leaf, const std::vector<int64_t>&) {
    for (const auto& [name, value] : integers) {
      if (name == leaf.name()) return value;
    }
    return int64_t{0};
  });
}

double item_count(const Kernel& kernel, const NamedIntegers& integers) {
  const Grid& grid = *kernel.op(kernel.grid).as<Grid>();
  double items = 1;
  for (size_t axis = 0; axis < grid.extents.size(); ++axis) {
    const int64_t extent = std::max<int64_t>(0, value_of(grid.extents[axis], integers));
    items *= static_cast<double>(ceil_div(extent, grid.cluster[axis]) * grid.cluster[axis]);
  }
  return items;
}

void for_each_execution(const Kernel& kernel, const NamedIntegers& integers,
                        const std::function<void(const Execution&)>& visit) {
  Walk(kernel, integers).report(visit);
}

}  // namespace pavo::search
