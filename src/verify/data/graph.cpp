#include "verify/data/graph.h"

#include <algorithm>
#include <bit>
#include <set>

#include "base/overloaded.h"
#include "base/text.h"
#include "ir/tile_queries.h"
#include "verify/moment.h"

namespace pavo::prover::data {
namespace {

using tile::absent;
using tile::OpId;
using tile::ValueId;

template <typename Map>
const typename Map::mapped_type* find(const Map& map, int key) {
  const auto found = map.find(key);
  return found == map.end() ? nullptr : &found->second;
}

}  // namespace

std::optional<Function> merging_function(const tile::Op& op) {
  if (op.as<tile::Mma>() != nullptr || op.as<tile::Wgmma>() != nullptr) return Function::Add;
  const auto* map = op.as<tile::Map>();
  if (map == nullptr) return std::nullopt;
  switch (map->function) {
    case Function::Add:
    case Function::Sub: return Function::Add;
    case Function::Max:
    case Function::Min: return map->function;
    default: return std::nullopt;
  }
}

const tile::Shuffle* butterfly(const tile::Kernel& kernel, const tile::Op& op) {
  const auto* map = op.as<tile::Map>();
  if (map == nullptr || merging_function(op) != map->function) return nullptr;
  for (const int side : {0, 1}) {
    const auto* shuffle = kernel.definer(map->operands[side]).as<tile::Shuffle>();
    if (shuffle != nullptr && shuffle->operand == map->operands[1 - side] &&
        std::has_single_bit(static_cast<unsigned>(shuffle->mask))) {
      return shuffle;
    }
  }
  return nullptr;
}

Exprs coordinates(const tile::Shape& shape) {
  Exprs variables;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t extent = shape[axis];
    variables.push_back(
        extent == 1 ? 0 : Expr::variable(text("$e{}_{}", axis, extent), {0, extent - 1}));
  }
  return variables;
}

Graph::Graph(Symbols& symbols)
    : symbols_(symbols),
      kernel_(symbols.kernel()),
      next_node_(static_cast<Node>(kernel_.values.size())),
      chains_(kernel_.ops.size()) {
  const auto count = static_cast<OpId>(kernel_.ops.size());
  for (OpId id = 0; id < count; ++id) add_accesses(id);
  for (const Access& write : writes_) add_pair(write);
  // Inner loops come first, since the way round an outer loop leads through them.
  for (OpId id = count - 1; id >= 0; --id) add_loop(id);
  find_data();
}

const tile::Op& Graph::op_of(Node node) const {
  if (const Access* access = read(node)) return kernel_.op(access->op);
  if (const Carried* value = carried(node)) return kernel_.op(value->loop);
  return kernel_.definer(node);
}

const tile::Shape& Graph::shape_of(Node node) const {
  const Access* access = read(node);
  return access != nullptr ? access->shape : kernel_.value(node).shape;
}

const Access* Graph::read(Node node) const { return find(reads_, node); }
const Product* Graph::product(OpId op) const { return find(products_, op); }
const Pair* Graph::pair(OpId op) const { return find(pairs_, op); }
const Carried* Graph::carried(Node node) const { return find(carried_, node); }

bool Graph::is_reduction(OpId id) const {
  const tile::Op& op = kernel_.op(id);
  return op.as<tile::Reduce>() != nullptr || op.as<tile::Scan>() != nullptr ||
         butterfly(kernel_, op) != nullptr || pair(id) != nullptr;
}

Access Graph::elements(OpId op, const tile::Elements& elements, const tile::Shape& shape) const {
  Access access{op, elements.memory, shape};
  const Exprs at = coordinates(shape);
  for (const ValueId index : elements.indices) {
    access.index.push_back(symbols_.operand(op, index, at));
  }
  if (elements.mask != absent) access.mask = !!symbols_.operand(op, elements.mask, at);
  return access;
}

Access Graph::box(OpId op, const tile::Box& box) const {
  Access access{op, box.memory, box.shape};
  for (const ValueId origin : box.origin) access.index.push_back(symbols_.operand(op, origin));
  const Exprs at = coordinates(box.shape);
  for (size_t axis = 0; axis < at.size(); ++axis) {
    Expr& index = access.index.at(box.axes[axis]);
    index = index + at[axis];
  }
  if (box.memory.space == tile::Space::Shared) return access;
  const Exprs extents = tile::shape_of(kernel_, box.memory);
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    access.mask = access.mask && between(0, access.index[axis], extents[axis]);
  }
  if (box.sliced_axis != absent) {
    access.mask = access.mask && access.index[box.sliced_axis] < symbols_.operand(op, box.stop);
  }
  return access;
}

Node Graph::add_read(Access access) {
  reads_.emplace(next_node_, std::move(access));
  return next_node_++;
}

void Graph::add_accesses(OpId id) {
  const auto moving = [](Access access, Node value) {
    access.value = value;
    return access;
  };
  const auto transfer = [&](const auto& tma) {
    writes_.push_back(moving(box(id, tma.target), add_read(box(id, tma.source))));
  };
  const tile::Op& op = kernel_.op(id);
  std::visit(Overloaded{
                 [&](const tile::Load& x) {
                   const tile::Shape& shape = kernel_.value(op.results[0]).shape;
                   reads_.emplace(op.results[0], moving(elements(id, x.source, shape), x.other));
                 },
                 [&](const tile::Store& x) {
                   writes_.push_back(moving(elements(id, x.target, x.shape), x.value));
                 },
                 [&](const tile::Atomic& x) {
                   atomics_.push_back(moving(elements(id, x.target, x.shape), x.value));
                 },
                 [&](const tile::CopyAsync& x) {
                   const Node source = add_read(elements(id, x.source, x.shape));
                   writes_.push_back(moving(elements(id, x.target, x.shape), source));
                 },
                 [&](const tile::TmaLoad& x) { transfer(x); },
                 [&](const tile::TmaStore& x) { transfer(x); },
                 [&](const tile::Mma& x) { products_[id] = {x.left, x.right, x.accumulator}; },
                 [&](const tile::Wgmma& x) {
                   const auto* boxed = std::get_if<tile::Box>(&x.left);
                   const Node left = boxed ? add_read(box(id, *boxed)) : std::get<ValueId>(x.left);
                   products_[id] = {left, add_read(box(id, x.right)), x.accumulator};
                 },
                 [](const auto&) {},
             },
             op.action);
}

void Graph::add_pair(const Access& write) {
  if (write.memory.space != tile::Space::Shared || read(write.value) != nullptr) return;
  const OpId id = kernel_.value(write.value).definer;
  const auto* map = kernel_.op(id).as<tile::Map>();
  if (map == nullptr || merging_function(kernel_.op(id)) != map->function) return;
  const auto sees_the_same = [&](const Access* side) {
    if (side == nullptr || !same_memory(side->memory, write.memory)) return false;
    const auto intervenes = [&](const Access& x) { return x.op > side->op && x.op < write.op; };
    return side->memory.slot == write.memory.slot && side->mask.is_true() &&
           side->shape == write.shape &&
           kernel_.op(side->op).parent == kernel_.op(write.op).parent &&
           std::none_of(writes_.begin(), writes_.end(), intervenes);
  };
  const Access* left = read(map->operands[0]);
  const Access* right = read(map->operands[1]);
  if (!sees_the_same(left) || !sees_the_same(right)) return;
  if (left->index != write.index && right->index != write.index) return;

  Access both = *left;
  both.op = id;
  const Expr side = symbols_.fresh("side", {0, 1});
  for (size_t axis = 0; axis < both.index.size(); ++axis) {
    both.index[axis] = left->index[axis] + side * (right->index[axis] - left->index[axis]);
  }
  pairs_[id] = {add_read(std::move(both)), side};
}

void Graph::add_loop(OpId id) {
  const tile::Op& op = kernel_.op(id);
  const auto* loop = op.as<tile::For>();
  if (loop == nullptr) return;
  const tile::Region& body = op.regions[0];
  for (size_t i = 0; i < loop->initial.size(); ++i) {
    Carried value{id, loop->initial[i], body.arguments[i + 1], body.yields[i], next_node_++};
    find_accumulations(value);
    for (const Node name : {value.argument, op.results[i], value.closed_form}) {
      carried_.emplace(name, value);
    }
  }
}

tile::Values Graph::sources(ValueId value) const {
  if (const Carried* through = carried(value)) return {through->initial, through->yield};
  const tile::Op& op = kernel_.definer(value);
  tile::Values found;
  if (op.as<tile::If>() != nullptr) {
    const auto position =
        std::find(op.results.begin(), op.results.end(), value) - op.results.begin();
    for (const tile::Region& region : op.regions) found.push_back(region.yields.at(position));
  } else if (const auto* load = op.as<tile::Load>()) {
    found = {load->other};
  } else if (const Product* factors = product(kernel_.value(value).definer)) {
    found = {factors->accumulator, factors->left, factors->right};
  } else if (op.regions.empty()) {
    found = tile::operands(op);
    const auto* map = op.as<tile::Map>();
    if (map != nullptr && map->function == Function::Select) found.erase(found.begin());
  }
  std::erase_if(found, [&](Node node) { return node == absent || node >= kernel_.values.size(); });
  return found;
}

void Graph::find_accumulations(Carried& value) {
  // The chain is what the yield comes from and what comes from the argument.
  std::map<ValueId, tile::Values> users;
  std::set<ValueId> feeding = {value.yield};
  for (tile::Values pending = {value.yield}; !pending.empty();) {
    const ValueId user = pending.back();
    pending.pop_back();
    if (kernel_.value(user).definer <= value.loop) continue;
    for (const ValueId source : sources(user)) {
      users[source].push_back(user);
      if (feeding.insert(source).second) pending.push_back(source);
    }
  }
  std::set<ValueId> chain = {value.argument};
  for (tile::Values pending = {value.argument}; !pending.empty();) {
    const ValueId source = pending.back();
    pending.pop_back();
    for (const ValueId user : users[source]) {
      if (chain.insert(user).second) pending.push_back(user);
    }
  }

  value.recurs = chain.contains(value.yield);
  for (const ValueId link : chain) {
    const OpId id = kernel_.value(link).definer;
    const std::optional<Function> function = merging_function(kernel_.op(id));
    const Product* factors = product(id);
    if (!function || (factors != nullptr && !chain.contains(factors->accumulator))) continue;
    value.accumulates = function;
    Accumulation accumulation{value.loop};
    if (factors == nullptr) {
      accumulation.addends = sources(link);
      // In `mean + (x - mean) / n` both come from the argument, and the second is the newer.
      const auto running = std::find_if(accumulation.addends.begin(), accumulation.addends.end(),
                                        [&](ValueId operand) { return chain.contains(operand); });
      accumulation.addends.erase(running);
    }
    chains_[id].push_back(std::move(accumulation));
  }
}

void Graph::find_data() {
  is_data_.resize(kernel_.values.size());
  for (bool changed = true; changed;) {
    changed = false;
    for (ValueId value = 0; value < static_cast<ValueId>(is_data_.size()); ++value) {
      if (is_data_[value] || kernel_.value(value).definer == absent) continue;
      const tile::Values from = sources(value);
      is_data_[value] =
          is_float(kernel_.value(value).dtype) || read(value) != nullptr ||
          std::any_of(from.begin(), from.end(), [&](ValueId x) { return is_data(x); });
      changed = changed || is_data_[value];
    }
  }
}

Binders Instances::all() const {
  Binders binders;
  for (const Binders* part : {&item, &copy, &trips, &lanes}) {
    binders.insert(binders.end(), part->begin(), part->end());
  }
  return binders;
}

Instances instances_of(Symbols& symbols, const Access& access) {
  const tile::Kernel& kernel = symbols.kernel();
  Instances instances;
  const auto& grid = *kernel.op(kernel.grid).as<tile::Grid>();
  for (size_t axis = 0; axis < grid.extents.size(); ++axis) {
    const int64_t cluster = grid.cluster.at(axis);
    instances.item.push_back(
        {symbols.item()[axis], 0, ceil_div(grid.extents[axis], cluster) * cluster});
  }
  const OpId role = tile::role_of(kernel, access.op);
  const tile::Team team = tile::team_of(kernel, role);
  if (team.copies > 1 && !team.alternate) instances.copy = {{symbols.copy(role), 0, team.copies}};
  for (const OpId loop : enclosing_loops(kernel, access.op)) {
    instances.trips.push_back({symbols.trip(loop), 0, symbols.trips(loop)});
  }
  if (kernel.op(access.op).per_thread) instances.lanes = {{symbols.thread(role), 0, team.threads}};
  const Exprs at = coordinates(access.shape);
  for (size_t axis = 0; axis < at.size(); ++axis) {
    if (!at[axis].is_constant()) instances.lanes.push_back({at[axis], 0, access.shape[axis]});
  }
  return instances;
}

bool same_memory(const tile::Memory& left, const tile::Memory& right) {
  return left.space == right.space && left.index == right.index;
}

}  // namespace pavo::prover::data
