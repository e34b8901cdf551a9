#include "lower/assign_layouts.h"

#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <numeric>

#include "base/finding.h"
#include "base/overloaded.h"
#include "base/text.h"
#include "ir/tile_queries.h"
#include "lower/dense.h"
#include "lower/layout_choices.h"
#include "lower/resources.h"

namespace pavo::lowering {
namespace {

using tile::absent;
using tile::OpId;
using tile::Shape;
using tile::ValueId;

/// A value, or after them an operation that moves a tile without having a result.
using Node = int;
using Derive = std::function<std::optional<Layout>(const Layout&)>;

constexpr int64_t most_registers_a_tile = 1024;

enum class Rank : uint8_t { Wgmma, Pinned, Mma, OwnFactor, GlobalLoad, Factor, Access, Plain };

struct Wish {
  Rank rank = Rank::Plain;
  int64_t elements = 0;
  Node node = 0;
  Layout layout;
};

/// How many neighbouring threads differ only along this axis.
int64_t lanes_along(const Layout& layout, int axis) {
  for (const Digit& digit : layout.axes[axis]) {
    if (digit.source == Digit::Source::Thread && digit.stride == 1) return digit.radix;
  }
  return 1;
}

/// Whether each row of a wave's share has a whole sector along this axis, as an MFMA's result has.
bool fills_sectors(const Layout& layout, int axis) {
  const std::vector<Digit>& digits = layout.axes[axis];
  return digits.size() >= 2 && digits[0] == register_digit(4, 1) &&
         digits[1] == thread_digit(4, 16);
}

class Inference {
 public:
  Inference(const tile::Kernel& kernel, const Target& target, Variant variant, const Forms& forms,
            const Needs& needs)
      : kernel_(kernel),
        target_(target),
        variant_(variant),
        forms_(forms),
        needs_(needs),
        lanes_(lanes_of(kernel, target)),
        layouts_(kernel.values.size() + kernel.ops.size()),
        edges_(layouts_.size()) {}

  void add(OpId id) {
    id_ = id;
    threads_ = tile::team_of(kernel_, tile::role_of(kernel_, id), lanes_).threads;
    const tile::Op& op = kernel_.op(id);
    std::visit(
        Overloaded{
            [&](const tile::Map& x) { serve(op.results[0], result_shape(), x.operands, true); },
            [&](const tile::Scan& x) { serve(op.results[0], result_shape(), {x.operand}, true); },
            [&](const tile::Rearrange& x) { add_rearrange(x, op.results[0]); },
            [&](const tile::Reduce& x) { add_reduce(x, op.results[0]); },
            [&](const tile::Mma& x) { add_product(Rank::Mma, x.left, x.right, x.accumulator); },
            [&](const tile::Wgmma& x) {
              const auto* left = std::get_if<ValueId>(&x.left);
              add_product(Rank::Wgmma, left != nullptr ? *left : absent, absent, x.accumulator);
            },
            [&](const tile::Load& x) { add_load(x, op.results[0]); },
            [&](const tile::Store& x) { add_write(x.target, x.value, x.shape); },
            [&](const tile::Atomic& x) { add_write(x.target, x.value, x.shape); },
            [&](const tile::CopyAsync& x) { add_write(x.source, absent, x.shape); },
            [&](const tile::For& x) {
              const tile::Region& body = op.regions[0];
              for (size_t i = 0; i < op.results.size(); ++i) {
                const tile::Values same = {x.initial[i], body.arguments[i + 1], body.yields[i]};
                serve(op.results[i], shape(op.results[i]), same, true);
              }
            },
            [&](const tile::If&) {
              for (size_t i = 0; i < op.results.size(); ++i) {
                const tile::Values same = {op.regions[0].yields[i], op.regions[1].yields[i]};
                serve(op.results[i], shape(op.results[i]), same, true);
              }
            },
            [](const auto&) {},
        },
        op.action);
    for (const ValueId result : op.results) {
      const Layout& pinned = kernel_.value(result).layout;
      if (pinned.axes.empty()) {
        wish(Rank::Plain, result, shape(result), plain_layout(shape(result), threads_));
        continue;
      }
      if (const auto fault = layout_fault(pinned, shape(result), threads_)) {
        throw UserError(FindingKind::Type, op.span, "this layout does not fit the tile: " + *fault,
                        "`pavo compile --emit thread` prints the layouts that were inferred");
      }
      wish(Rank::Pinned, result, shape(result), pinned);
    }
  }

  /// Gives a layout to everything added so far.
  void settle() {
    for (Node node = 0; node < static_cast<Node>(layouts_.size()); ++node) {
      if (layouts_[node]) spread(node);
    }
    std::stable_sort(wishes_.begin(), wishes_.end(), [](const Wish& a, const Wish& b) {
      const auto key = [](const Wish& x) {
        return std::tuple(std::min(x.rank, Rank::GlobalLoad), -x.elements, x.rank);
      };
      return key(a) < key(b);
    });
    // A pinned tile and a product's result have no choice, so nothing may spread into them first.
    const auto optional = std::find_if(wishes_.begin(), wishes_.end(),
                                       [](const Wish& x) { return x.rank > Rank::Mma; });
    for (auto at = wishes_.begin(); at != optional; ++at) layouts_[at->node] = at->layout;
    for (auto at = wishes_.begin(); at != wishes_.end(); ++at) {
      if (at >= optional && layouts_[at->node]) continue;
      layouts_[at->node] = at->layout;
      spread(at->node);
    }
    wishes_.clear();
  }

  Layouts result() const {
    Layouts result;
    for (size_t node = 0; node < layouts_.size(); ++node) {
      const bool is_value = node < kernel_.values.size();
      const Layout layout = layouts_[node].value_or(Layout{});
      if (layout.registers() > most_registers_a_tile &&
          !(is_value && is_lazy(static_cast<ValueId>(node)))) {
        const auto op = is_value ? kernel_.values[node].definer
                                 : static_cast<OpId>(node - kernel_.values.size());
        throw UserError(FindingKind::Resource, kernel_.op(op).span,
                        text("this tile needs {} registers in each thread, and the limit is {}",
                             layout.registers(), most_registers_a_tile),
                        "use a smaller tile in a loop, or more warps");
      }
      (is_value ? result.of_value : result.of_op).push_back(layout);
    }
    return result;
  }

 private:
  const Shape& shape(ValueId value) const { return kernel_.value(value).shape; }
  const Shape& result_shape() const { return shape(kernel_.op(id_).results[0]); }
  bool is_lazy(ValueId value) const {
    return forms_.is_free(value) || kernel_.definer(value).as<tile::Rearrange>() != nullptr;
  }
  /// Free values take part in nothing: each user evaluates them in its own layout.
  bool takes_part(Node node) const {
    return node >= static_cast<Node>(kernel_.values.size()) ||
           (node != absent && !forms_.is_free(node) && !shape(node).empty());
  }

  void link(Node from, Node to, Derive derive) {
    if (takes_part(from) && takes_part(to)) edges_[from].emplace_back(to, std::move(derive));
  }
  void link_axes(Node from, Node to, const std::vector<int>& kept) {
    link(from, to, [kept](const Layout& layout) { return layout.select_axes(kept); });
  }
  void wish(Rank rank, Node node, const Shape& extents, Layout layout) {
    if (takes_part(node))
      wishes_.push_back({rank, tile::element_count(extents), node, std::move(layout)});
  }

  void spread(Node start) {
    for (std::deque<Node> queue = {start}; !queue.empty(); queue.pop_front()) {
      for (const auto& [next, derive] : edges_[queue.front()]) {
        if (layouts_[next]) continue;
        layouts_[next] = derive(*layouts_[queue.front()]);
        if (layouts_[next]) queue.push_back(next);
      }
    }
  }

  /// Operands follow `user`; if `mutual`, it also follows those that do not broadcast.
  void serve(Node user, const Shape& whole, const tile::Values& operands, bool mutual) {
    for (const ValueId operand : operands) {
      if (!takes_part(operand)) continue;
      std::vector<int> kept(whole.size());
      for (int a = 0; a < static_cast<int>(whole.size()); ++a)
        kept[a] = shape(operand)[a] == whole[a] ? a : absent;
      link_axes(user, operand, kept);
      if (mutual && shape(operand) == whole) link_axes(operand, user, kept);
    }
  }

  void add_rearrange(const tile::Rearrange& rearrange, ValueId result) {
    const Shape source = shape(rearrange.operand);
    const Shape whole = shape(result);
    std::vector<int> backward;
    std::vector<int> forward(whole.size(), absent);
    bool slices = false;
    for (int a = 0; a < static_cast<int>(source.size()); ++a) {
      const int from = rearrange.axes[a].from;
      slices = slices || source[a] != (from == absent ? 1 : whole[from]);
      backward.push_back(from);
      if (from != absent) forward[from] = a;
    }
    if (!slices) link_axes(result, rearrange.operand, backward);
    link(rearrange.operand, result, [=](const Layout& given) {
      std::optional<Layout> layout = given;
      for (size_t a = 0; a < whole.size() && layout; ++a) {
        if (forward[a] == absent && whole[a] > 1) return std::optional<Layout>();
        if (forward[a] != absent && whole[a] < source[forward[a]]) {
          layout = sliced_layout(*layout, forward[a], whole[a]);
        }
      }
      return layout ? std::optional(layout->select_axes(forward)) : layout;
    });
  }

  void add_reduce(const tile::Reduce& reduce, ValueId result) {
    std::vector<int> kept(shape(reduce.operand).size());
    std::iota(kept.begin(), kept.end(), 0);
    kept.erase(kept.begin() + reduce.axis);
    link_axes(reduce.operand, result, kept);
  }

  void add_product(Rank rank, ValueId left, ValueId right, ValueId accumulator) {
    const ProductPlan plan = plan_product(kernel_, id_, target_);
    const ValueId result = kernel_.op(id_).results[0];
    wish(rank, result, result_shape(), plan.result());
    serve(result, result_shape(), {accumulator}, false);
    // AMD has little shared memory. Rows that only one wave needs go straight to its registers.
    const bool is_own = lanes_ > tile::warp_size && plan.units_n == 1;
    if (left != absent)
      wish(is_own ? Rank::OwnFactor : Rank::Factor, left, shape(left), plan.left());
    if (right != absent) wish(Rank::Factor, right, shape(right), plan.right());
  }

  std::optional<Walk> walk(const tile::Elements& elements, const Shape& whole) const {
    if (elements.memory.space == tile::Space::Global) {
      if (const auto strides = dense_strides(kernel_, variant_, elements.memory.index))
        return walk_of(kernel_, forms_, elements, whole, *strides);
    }
    const auto axis = forms_.contiguous_axis(elements, static_cast<int>(whole.size()));
    return axis ? std::optional(Walk{*axis, 0}) : std::nullopt;
  }

  /// Accesses that walk alike will share a layout, whose runs must suit all of them.
  int64_t common_run(const Shape& whole, int axis) {
    const auto [known, is_new] = common_runs_.try_emplace({whole, axis}, 0);
    int64_t& run = known->second;
    for (OpId id = 0; is_new && id < static_cast<OpId>(kernel_.ops.size()); ++id) {
      const tile::Op& op = kernel_.op(id);
      const auto* load = op.as<tile::Load>();
      const auto* store = op.as<tile::Store>();
      if (needs_.of_op[id] != Need::Real || (load == nullptr && store == nullptr) ||
          (load != nullptr ? shape(op.results[0]) : store->shape) != whole)
        continue;
      const auto other = walk(load != nullptr ? load->source : store->target, whole);
      if (other && other->axis == axis) run = std::gcd(run, other->run);
    }
    return run;
  }

  Layout coalesced(const tile::Elements& elements, const Shape& whole) {
    const auto found = walk(elements, whole);
    if (!found) return plain_layout(whole, threads_);
    const int axis = found->axis;
    if (const auto& filling = found->filling) {
      const auto digit = filling->is_vector ? register_digit : thread_digit;
      return interleaved_layout(whole, threads_, axis, filling->axis, digit(filling->ways, 1));
    }
    const auto* copy = kernel_.op(id_).as<tile::CopyAsync>();
    if (copy != nullptr && target_.has_buffers && variant_ == Variant::Aligned)
      return direct_layout(whole, threads_, axis, kernel_.buffers[copy->target.memory.index]);
    // Where rows may start anywhere there are no vectors, so neighbours go to neighbouring lanes.
    if (variant_ == Variant::General && elements.memory.space == tile::Space::Global &&
        copy == nullptr) {
      return blocked_layout(whole, threads_, axis, 1);
    }
    const int64_t vector = vector_bytes / size_in_bytes(tile::dtype_of(kernel_, elements.memory));
    const bool is_fixed = copy == nullptr && kernel_.contract.dims.empty();
    return blocked_layout(whole, threads_, axis,
                          std::gcd(vector, is_fixed ? common_run(whole, axis) : 0));
  }

  void add_load(const tile::Load& load, ValueId result) {
    const bool global = load.source.memory.space == tile::Space::Global;
    wish(global ? Rank::GlobalLoad : Rank::Access, result, shape(result),
         coalesced(load.source, shape(result)));
    serve(result, shape(result), addressing(kernel_.op(id_)), false);
    serve(result, shape(result), {load.other}, false);
  }

  void add_write(const tile::Elements& elements, ValueId data, const Shape& whole) {
    const Node node = static_cast<Node>(kernel_.values.size()) + id_;
    wish(Rank::Access, node, whole, coalesced(elements, whole));
    serve(node, whole, addressing(kernel_.op(id_)), false);
    serve(node, whole, {data}, false);
    if (data == absent || shape(data) != whole) return;
    // A scattered store to global memory costs more than a trip through shared memory.
    const auto way = walk(elements, whole);
    const bool fussy = way && whole.size() > 1 && elements.memory.space == tile::Space::Global;
    link(data, node, [=, in_waves = lanes_ > tile::warp_size](const Layout& layout) {
      const bool scatters =
          fussy && whole[way->axis] >= 16 &&
          lanes_along(layout, way->axis) < (way->is_straight && way->run == 0 ? 2 : 8) &&
          !(in_waves && fills_sectors(layout, way->axis));
      return scatters ? std::nullopt : std::optional(layout);
    });
  }

  const tile::Kernel& kernel_;
  const Target& target_;
  Variant variant_;
  const Forms& forms_;
  const Needs& needs_;
  int lanes_;
  std::vector<std::optional<Layout>> layouts_;
  std::vector<std::vector<std::pair<Node, Derive>>> edges_;
  std::vector<Wish> wishes_;
  std::map<std::pair<Shape, int>, int64_t> common_runs_;
  OpId id_ = absent;
  int threads_ = 0;
};

}  // namespace

Layouts assign_layouts(const tile::Kernel& kernel, const Target& target, Variant variant,
                       const Forms& forms, const Needs& needs) {
  Inference inference(kernel, target, variant, forms, needs);
  // What only assertions use comes second, so that it cannot change the device's code.
  for (const bool real : {true, false}) {
    for (OpId id = 0; id < static_cast<OpId>(kernel.ops.size()); ++id) {
      const tile::Values& results = kernel.op(id).results;
      const bool is_real =
          needs.of_op[id] == Need::Real || (!results.empty() && needs.real[results[0]]);
      if (is_real == real) inference.add(id);
    }
    inference.settle();
  }
  return inference.result();
}

}  // namespace pavo::lowering
