#include "ir/tile_validate.h"

#include <algorithm>

#include "base/finding.h"
#include "base/text.h"
#include "ir/tile_queries.h"

namespace pavo::tile {
namespace {

class Validator {
 public:
  explicit Validator(const Kernel& kernel) : kernel_(kernel), visible_(kernel.values.size()) {}

  void check(const Region& region, OpId parent) {
    Values defined;
    define(region.arguments, parent, defined);
    for (const OpId id : region.ops) {
      const Op& op = kernel_.op(id);
      op_ = &op;
      rule(id > last_, "operations are numbered in program order");
      rule(op.parent == parent, "an operation knows its parent");
      last_ = id;
      use(operands(op));
      std::visit(*this, op.action);
      for (const Region& inner : op.regions) check(inner, id);
      define(op.results, id, defined);
    }
    use(region.yields);
    for (const ValueId value : defined) visible_[value] = false;
  }

  void operator()(const Map& map) const {
    rule(static_cast<int>(map.operands.size()) == arity(map.function), "a function has its arity");
    for (const ValueId operand : map.operands) broadcasts(operand, result().shape);
    if (map.function == Function::Convert) return;
    const bool chooses = map.function == Function::Select;
    const DType common = type(map.operands.back());
    for (size_t i = 0; i < map.operands.size(); ++i) {
      rule(type(map.operands[i]) == (chooses && i == 0 ? DType::Bool : common),
           "operands have one type");
    }
    rule(result().dtype == (is_comparison(map.function) ? DType::Bool : common),
         "a Map keeps the type");
  }

  void operator()(const Rearrange& rearrange) const {
    const Shape& source = shape(rearrange.operand);
    rule(rearrange.axes.size() == source.size(), "Rearrange covers each axis of its operand");
    for (size_t a = 0; a < source.size(); ++a) {
      const auto [from, offset] = rearrange.axes[a];
      const int64_t extent = from == absent ? 1 : result().shape.at(from);
      rule(offset >= 0 && offset + extent <= source[a], "Rearrange reads inside its operand");
    }
  }

  void operator()(const Reduce& reduce) const {
    Shape remaining = shape(reduce.operand);
    remaining.erase(remaining.begin() + reduce.axis);
    rule(remaining == result().shape, "Reduce removes its axis");
    rule(result().dtype == DType::F32 || result().dtype == DType::Index,
         "Reduce is on F32 or Index");
  }

  void operator()(const Mma& mma) const {
    rule(type(mma.left) == type(mma.right), "factors have one type");
    product(shape(mma.left), shape(mma.right), mma.accumulator);
  }

  void operator()(const Wgmma& wgmma) const {
    const auto* left = std::get_if<Box>(&wgmma.left);
    if (left != nullptr) box(*left);
    box(wgmma.right);
    product(left != nullptr ? left->shape : shape(std::get<ValueId>(wgmma.left)), wgmma.right.shape,
            wgmma.accumulator);
  }

  void operator()(const Load& load) const { access(load.source, load.other, result().shape); }
  void operator()(const Store& store) const { access(store.target, store.value, store.shape); }
  void operator()(const Atomic& atomic) const { access(atomic.target, atomic.value, atomic.shape); }
  void operator()(const CopyAsync& copy) const {
    access(copy.target, absent, copy.shape);
    access(copy.source, absent, copy.shape);
  }
  void operator()(const TmaLoad& load) const { transfer(load.source, load.target); }
  void operator()(const TmaStore& store) const { transfer(store.target, store.source); }

  void operator()(const For& loop) const {
    const Region& body = op_->regions.at(0);
    for (const ValueId bound : {loop.start, loop.stop, loop.step}) index_scalar(bound);
    same_types(loop.initial, op_->results);
    same_types(body.yields, op_->results);
    same_types({body.arguments.begin() + 1, body.arguments.end()}, op_->results);
  }

  void operator()(const If& branch) const {
    rule(type(branch.condition) == DType::Bool && shape(branch.condition).empty(),
         "If tests one Bool");
    rule(op_->regions.size() == 2, "If has two regions");
    for (const Region& region : op_->regions) same_types(region.yields, op_->results);
  }

  void operator()(const Role&) const { rule(op_->parent == kernel_.grid, "roles are in the grid"); }
  void operator()(const Search& search) const { index_scalar(search.position); }
  void operator()(const Skip&) const { rule(op_->parent == kernel_.grid, "Skip is in the grid"); }
  void operator()(const auto&) const {}

 private:
  void rule(bool holds, const char* what) const {
    if (holds) return;
    throw InternalError(
        text("malformed tile IR from line {}: {}", op_ != nullptr ? op_->span.line : 0, what));
  }
  const Value& result() const { return kernel_.value(op_->results.at(0)); }
  DType type(ValueId value) const { return kernel_.value(value).dtype; }
  const Shape& shape(ValueId value) const { return kernel_.value(value).shape; }

  void define(const Values& values, OpId definer, Values& defined) {
    for (const ValueId value : values) {
      rule(kernel_.value(value).definer == definer, "a value knows its definer");
      rule(!kernel_.value(value).per_thread || shape(value).empty(), "only scalars are per-thread");
      visible_[value] = true;
      defined.push_back(value);
    }
  }

  void use(const Values& values) const {
    for (const ValueId value : values)
      rule(value >= 0 && visible_.at(value), "a used value is in scope");
  }

  void same_types(const Values& a, const Values& b) const {
    rule(std::equal(
             a.begin(), a.end(), b.begin(), b.end(),
             [&](ValueId x, ValueId y) { return type(x) == type(y) && shape(x) == shape(y); }),
         "values keep their types through control flow");
  }

  void broadcasts(ValueId value, const Shape& whole) const {
    if (value == absent || shape(value).empty()) return;
    rule(std::equal(shape(value).begin(), shape(value).end(), whole.begin(), whole.end(),
                    [](int64_t part, int64_t full) { return part == 1 || part == full; }),
         "operands broadcast");
  }

  void index_scalar(ValueId value) const {
    rule(type(value) == DType::Index && shape(value).empty(),
         "bounds and origins are Index scalars");
  }

  void addressed(const Memory& memory, const Values& indices) const {
    rule(indices.size() == shape_of(kernel_, memory).size(), "each axis of a memory has an index");
    const bool piped =
        memory.space == Space::Shared && kernel_.buffers.at(memory.index).pipe != absent;
    rule(piped == (memory.slot != absent), "exactly the buffers of pipes have slots");
  }

  void access(const Elements& elements, ValueId data, const Shape& whole) const {
    addressed(elements.memory, elements.indices);
    for (const ValueId index : elements.indices) {
      rule(type(index) == DType::Index, "indices have type Index");
      broadcasts(index, whole);
    }
    broadcasts(elements.mask, whole);
    broadcasts(data, whole);
    rule(elements.mask == absent || type(elements.mask) == DType::Bool, "masks have type Bool");
    rule(data == absent || type(data) == dtype_of(kernel_, elements.memory),
         "data has the memory's type");
  }

  void box(const Box& x) const {
    addressed(x.memory, x.origin);
    for (const ValueId origin : x.origin) index_scalar(origin);
    if (x.sliced_axis != absent) index_scalar(x.stop);
    rule(x.axes.size() == x.shape.size(), "each axis of a box runs along one of its memory");
  }

  void transfer(const Box& global, const Box& shared) const {
    box(global);
    box(shared);
    rule(global.memory.space == Space::Global && shared.memory.space == Space::Shared &&
             global.shape == shared.shape,
         "TMA joins boxes of one shape in a tensor and a buffer");
  }

  void product(const Shape& left, const Shape& right, ValueId accumulator) const {
    rule(left.size() == 2 && right.size() == 2 && left[1] == right[0],
         "factors are (m, k) and (k, n)");
    rule(result().shape == Shape{left[0], right[1]} && result().dtype == DType::F32,
         "a product is F32 (m, n)");
    if (accumulator != absent) same_types({accumulator}, op_->results);
  }

  const Kernel& kernel_;
  std::vector<bool> visible_;
  const Op* op_ = nullptr;
  OpId last_ = absent;
};

}  // namespace

void validate(const Kernel& kernel) {
  expect(kernel.grid != absent && kernel.op(kernel.grid).as<Grid>() != nullptr,
         "a kernel has a grid");
  Validator(kernel).check(kernel.body, absent);
}

}  // namespace pavo::tile
