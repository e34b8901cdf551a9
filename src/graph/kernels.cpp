#include "graph/kernels.h"

#include <algorithm>

#include "base/text.h"
#include "graph/box_product.h"
#include "graph/fusion.h"
#include "graph/merge_axes.h"
#include "graph/promises.h"
#include "graph/scope.h"

namespace pavo::graph {
namespace {

/// So that the loads of a window's taps are in flight together.
constexpr int64_t most_unrolled_terms = 9;

std::string parameter(std::string_view name, std::string_view access, DType dtype,
                      const Extents& shape) {
  return text("{}: pv.{}[pv.{}, {}]", name, access, pavo::name(dtype), join(shape));
}

std::string shape_of(const Frame& frame) {
  const auto tile = [](const TiledAxis& each) { return text("{}", each.tile); };
  return text("({}{})", join(frame, ", ", tile), frame.size() == 1 ? "," : "");
}

class BodyWriter {
 public:
  BodyWriter(const Graph& graph, const Group& group, Lines& lines)
      : graph_(graph), group_(group), lines_(lines) {}

  /// Returns a word for what it wrote.
  std::string_view write(const std::optional<ProductTiling>& tiling) {
    if (tiling) {
      if (!tiling->on_tensor_cores) {
        outer_products(*tiling);
      } else if (!write_box_product(group_, *tiling, lines_)) {
        product(*tiling);
      }
      return "product";
    }
    const Frame frame = tile_elementwise(graph_, group_);
    if (!group_.reduction) {
      open_grid(frame);
      finish(frame, "");
      return "map";
    }
    const Node& reduction = graph_[*group_.reduction];
    if (reduction.kind == Node::Kind::Scan) {
      scan(frame);
      return "scan";
    }
    reduce(frame, reduction);
    return "reduce";
  }

 private:
  void open_grid(const Frame& frame) {
    std::vector<std::string> names;
    Extents extents;
    std::vector<std::string> definitions;
    for (const Axis& axis : group_.axes) {
      if (axis.extent == 1 || is_reduced(group_, axis)) continue;
      const std::string& name = axis.variable.name();
      const TiledAxis* tiled = find(frame, axis);
      if (tiled != nullptr && tiled->tile >= axis.extent) {
        definitions.push_back(text("{} = pv.arange({})", name, tiled->tile));
        continue;
      }
      names.push_back(tiled == nullptr ? name : "tile_" + name);
      extents.push_back(ceil_div(axis.extent, tiled == nullptr ? 1 : tiled->tile));
      if (tiled != nullptr)
        definitions.push_back(text("{0} = tile_{0} * {1} + pv.arange({1})", name, tiled->tile));
    }
    lines_.open(names.empty() ? "for _ in pv.grid(1):"
                              : text("for {} in pv.grid({}):", join(names), join(extents)));
    for (const std::string& definition : definitions) lines_.add(definition);
  }

  /// One for each reduced axis.
  void open_loops(const Frame& frame, int64_t unrolled = 1) {
    int64_t terms = count(extents_of(group_.reduced_axes));
    for (const Axis& axis : group_.reduced_axes) {
      const std::string& name = axis.variable.name();
      const std::string_view range = terms <= unrolled ? "pv.static_range" : "range";
      terms /= axis.extent;
      if (const TiledAxis* tiled = find(frame, axis)) {
        lines_.open(text("for first in range(0, {}, {}):", axis.extent, tiled->tile));
        lines_.add(text("{} = first + pv.arange({})", name, tiled->tile));
      } else {
        lines_.open(text("for {} in {}({}):", name, range, axis.extent));
      }
    }
  }

  void load_what_no_trip_changes(Scope& scope) const {
    for (int step = 0; step < group_.term; ++step) {
      const auto changes_it = [&](const Axis& axis) {
        return uses(group_, step, axis.variable) ||
               contains(group_.steps[step].expr, axis.variable);
      };
      if (group_.steps[step].kind == Step::Kind::Load &&
          std::ranges::none_of(group_.reduced_axes, changes_it))
        scope.value(step);
    }
  }

  void close_loops() { lines_.close(std::ssize(group_.reduced_axes)); }

  void finish(const Frame& frame, const std::string& reduced) {
    if (!reduced.empty() && group_.steps[group_.result].kind != Step::Kind::Reduced)
      lines_.add("acc = one_term(acc)");
    const bool computes = std::ranges::count(group_.steps, Step::Kind::Map, &Step::kind) > 0;
    Scope scope(group_, frame, lines_, computes || group_.accesses.size() > 1, reduced);
    scope.store(scope.value(group_.result));
  }

  /// The term, with the identity past the end of the tiled axis, whose place is returned too.
  std::pair<std::string, std::optional<int>> term(Scope& scope, const Frame& frame,
                                                  double identity) {
    const auto tiled = std::ranges::find_if(
        frame, [&](const TiledAxis& each) { return is_reduced(group_, each.axis); });
    const bool is_tiled = tiled != frame.end();
    std::string value =
        is_tiled ? scope.value_or(group_.term, *tiled, identity) : scope.value(group_.term);
    const auto adds = [](const Step& step) {
      return step.kind == Step::Kind::Map &&
             (step.function->name == "add" || step.function->name == "sub");
    };
    if (identity == 0 &&
        std::any_of(group_.steps.begin(), group_.steps.begin() + group_.term + 1, adds))
      value = text("one_term({})", value);
    return {value, is_tiled ? std::optional<int>(tiled - frame.begin()) : std::nullopt};
  }

  void reduce(Frame frame, const Node& reduction) {
    const double identity = identity_of(reduction.combine);
    const std::string_view word = reduction.combine == Combine::Max ? "max" : "min";
    open_grid(frame);
    const std::string start = literal(identity, DType::F32);
    lines_.add(frame.empty() ? "acc = " + start
                             : text("acc = pv.full({}, {}, pv.f32)", shape_of(frame), start));
    Scope scope(group_, frame, lines_, true);
    load_what_no_trip_changes(scope);
    open_loops(frame, joins_result_to_itself(group_) ? 1 : most_unrolled_terms);
    const auto [value, axis] = term(scope, frame, identity);
    lines_.add(identity == 0 ? "acc += " + value : text("acc = pv.{}imum(acc, {})", word, value));
    close_loops();
    if (axis) {
      lines_.add(text("acc = pv.{}(acc, axis={})", identity == 0 ? "sum" : word, *axis));
      frame.erase(frame.begin() + *axis);
    }
    finish(frame, "acc");
  }

  void scan(const Frame& frame) {
    Frame carried = frame;
    for (TiledAxis& each : carried) each.tile = is_reduced(group_, each.axis) ? 1 : each.tile;
    open_grid(frame);
    lines_.add(text("before = pv.zeros({})", shape_of(carried)));
    Scope scope(group_, frame, lines_, true);
    load_what_no_trip_changes(scope);
    open_loops(frame);
    const auto [value, axis] = term(scope, frame, 0);
    lines_.add("terms = " + value);
    lines_.add(text("acc = before + pv.cumsum(terms, axis={})", axis.value_or(0)));
    finish(frame, "acc");
    lines_.add(text("before += pv.sum(terms, axis={}, keepdims=True)", axis.value_or(0)));
  }

  void product(const ProductTiling& tiling) {
    const Frame frame = {tiling.rows, tiling.columns};
    open_grid(frame);
    lines_.add(text("acc = pv.zeros({})", shape_of(frame)));
    open_loops({tiling.depth});
    const std::string left =
        Scope(group_, {tiling.rows, tiling.depth}, lines_, false).value(tiling.left);
    const std::string right =
        Scope(group_, {tiling.depth, tiling.columns}, lines_, false).value(tiling.right);
    lines_.add(text("acc = pv.mma({}, {}, acc)", left, right));
    close_loops();
    finish(frame, "acc");
  }

  /// The factors pass through shared memory, from which a thread reads vectors of both.
  void outer_products(const ProductTiling& tiling) {
    const Frame frame = {tiling.rows, tiling.columns};
    const int64_t rows = tiling.rows.tile;
    const int64_t columns = tiling.columns.tile;
    const int64_t depth = tiling.depth.tile;
    lines_.add(text("left = pv.shared(pv.f32, ({}, {} + 4))", depth, rows));
    lines_.add(text("right = pv.shared(pv.f32, ({}, {} + 4))", depth, columns));
    open_grid(frame);
    lines_.add(text(R"py(acc = pv.with_layout(pv.zeros({}), "(4:r{} 8:t16{}) x (4:r1 16:t1{})"))py",
                    shape_of(frame), columns / 16, rows > 32 ? text(" 2:r{}", columns / 4) : "",
                    columns > 64 ? " 2:r4" : ""));
    open_loops({tiling.depth});
    const std::string left =
        Scope(group_, {tiling.depth, tiling.rows}, lines_, false).value(tiling.left);
    const std::string right =
        Scope(group_, {tiling.depth, tiling.columns}, lines_, false).value(tiling.right);
    lines_.add("pv.sync()");
    lines_.add(text("pv.store(left[:, :{}], {})", rows, left));
    lines_.add(text("pv.store(right[:, :{}], {})", columns, right));
    lines_.add("pv.sync()");
    lines_.open(text("for step in range({}):", depth));
    lines_.add(text("acc += pv.load(left[step, :{}])[:, None] * pv.load(right[step, :{}])[None, :]",
                    rows, columns));
    lines_.close(1);
    close_loops();
    finish(frame, "acc");
  }

  const Graph& graph_;
  Computation group_;
  Lines& lines_;
};

}  // namespace

std::map<std::string, std::string> helpers() {
  return {{"one_term", R"(@pv.inline
def one_term(x):
    """`x`. A promise counts it as one term, even if it is a sum."""
    return pv.maximum(x, x)
)"},
          {"uniform_hash", R"(@pv.inline
def uniform_hash(place, seed):
    """A number from 0 to below 1."""
    low = 0xFFFFFFFF
    x = place & low
    for salt in (place >> 32, seed & low, 0):
        x = (((x >> 16) ^ x) * 0x2C1B3C6D + salt) & low
    return ((((x >> 15) ^ x) * 0x297A2D39 & low) >> 8) / 16777216
)"}};
}

std::vector<Launch> write_kernels(const Graph& graph, const std::vector<Id>& outputs,
                                  int first_number) {
  std::vector<Launch> launches;
  std::map<std::string, std::string> names;
  for (Group& group : fuse(graph, outputs)) {
    Launch& launch = launches.emplace_back(Launch{.output = group.root});
    if (is_reshape(graph, group) && std::ranges::count(outputs, group.root) == 0) {
      launch.inputs = {group.accesses[0].tensor};
      launch.input_shapes = {graph.shape(group.root)};
      continue;
    }
    const auto tiling = tile_product(graph, Computation(group));
    if (!tiling) group = merge_axes(std::move(group));
    launch.is_product = tiling && tiling->on_tensor_cores;
    launch.shape = extents_of(group.axes);
    Lines lines;
    lines.open("(");
    for (const Access& access : group.accesses) {
      lines.add(parameter(access.name, "In", graph[access.tensor].dtype, access.shape) + ",");
      launch.inputs.push_back(access.tensor);
      launch.input_shapes.push_back(access.shape);
    }
    lines.add(parameter("out", "Out", graph[group.root].dtype, launch.shape) + ",");
    lines.close(1);
    lines.open("):");
    for (const std::string& clause : clauses_of(graph, group)) {
      lines.add(clause);
      launch.has_promise |= clause.starts_with("pv.ensures");
    }
    const std::string_view word = BodyWriter(graph, group, lines).write(tiling);
    const auto [known, is_new] =
        names.emplace(lines.text(), text("{}_{}", word, first_number + std::ssize(names)));
    launch.kernel = known->second;
    if (is_new) launch.source = text("@pv.kernel\ndef {}{}", launch.kernel, lines.text());
  }
  return launches;
}

}  // namespace pavo::graph
