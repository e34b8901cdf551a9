// `pv.offsets`: a tensor that cuts rows into sequences, and the ways to find one.
#include "front/arithmetic.h"
#include "front/builtins.h"
#include "front/claims.h"
#include "front/views.h"
#include "ir/offsets.h"

namespace pavo::front {
namespace {

int offsets_tensor(const Call& call) {
  const Object given = call["tensor"];
  const auto* view = given.as<View>();
  const Contract& contract = call.builder.kernel.contract;
  const bool is_parameter =
      view != nullptr && view->memory.space == tile::Space::Global && is_whole(*view);
  const TensorParameter* tensor = is_parameter ? &contract.tensors[view->memory.index] : nullptr;
  if (tensor == nullptr || tensor->access != Access::In || tensor->shape.size() != 1 ||
      (tensor->dtype != DType::I32 && tensor->dtype != DType::I64)) {
    call.fail("tensor", "offsets must be a whole input of i32 or i64 with one axis",
              "declare it as pv.In[pv.i32, B + 1]");
  }
  if (offsets_named(contract, tensor->name) != nullptr) {
    call.fail("tensor", text("`{}` was already declared to hold offsets", tensor->name),
              "keep the result of the first pv.offsets");
  }
  return view->memory.index;
}

Object declare_offsets(const Call& call) {
  Builder& builder = call.builder;
  require_top_level(builder);
  Contract& contract = builder.kernel.contract;
  const Offsets offsets{offsets_tensor(call), contract_expr(builder, call["total"])};
  for (const Expr& variable : collect(offsets.total, Expr::Kind::Variable)) {
    if (!builder.scalars.contains(variable)) continue;
    call.fail("total", "the total must be made of dims", "give the extent of the axis that is cut");
  }
  contract.offsets.push_back(offsets);

  const TensorParameter& tensor = contract.tensors[offsets.tensor];
  const auto at = [&](const Expr& i) {
    return Expr::apply(tensor.name, {i}, range_of(tensor.dtype));
  };
  const auto add = [&](std::string source, std::vector<Binder> binders, const Expr& condition) {
    contract.requirements.push_back(
        {builder.span, std::move(source), std::move(binders), condition});
  };
  const Expr count = sequence_count(contract, offsets);
  const Expr b = builder.bound_variable("b");
  add(text("len({}) >= 1", tensor.name), {}, between(0, count, largest_dim + 1));
  add(text("{}[0] == 0", tensor.name), {}, equal(at(0), 0));
  add(text("{}[-1] == {}", tensor.name, to_string(offsets.total)), {},
      equal(at(count), offsets.total));
  add(text("{0}[b] <= {0}[b + 1]", tensor.name), {{b, 0, count}}, at(b) <= at(b + 1));
  return Sequences{offsets};
}

const Offsets& offsets_of(const Call& call) { return call.self.as<Sequences>()->offsets; }

Object search(const Call& call, std::string_view name, int64_t size) {
  Builder& builder = call.builder;
  const int tensor = offsets_of(call).tensor;
  require_integer_scalar(builder, call[name], text("the {}", name));
  if (builder.mode == Mode::Contract) {
    return Integer{sequence_at(builder.kernel.contract.tensors[tensor].name,
                               contract_expr(builder, call[name]), size)};
  }
  const tile::Search op{tensor, value_as(builder, call[name], DType::Index), size};
  return Tile{builder.emit_value(op, DType::Index, {})};
}

Object find(const Call& call) { return search(call, "row", by_rows); }

Object tiles(const Call& call) {
  const Offsets& offsets = offsets_of(call);
  return Integer{start_of(sequence_count(call.builder.kernel.contract, offsets), offsets.total,
                          call.constant("size", 1))};
}

Object tile_of_item(const Call& call) {
  Builder& builder = call.builder;
  const int size = call.constant("size", 1);
  const Object sequence = search(call, "item", size);
  const Gather element{whole_view(builder, {tile::Space::Global, offsets_of(call).tensor}),
                       {sequence}};
  const Object offset =
      builder.mode == Mode::Contract ? input_contents(builder, element) : load(builder, element);
  const Object start =
      elementwise(builder, Function::Add,
                  {elementwise(builder, Function::FloorDiv, {offset, Integer{size}}), sequence});
  return Tuple{{sequence, elementwise(builder, Function::Sub, {call["item"], start})}};
}

constexpr Builtin table[] = {
    {Owner::Pavo, "offsets", "tensor, total", declare_offsets},
    {Owner::Sequences, "find", "row", find},
    {Owner::Sequences, "tiles", "size", tiles},
    {Owner::Sequences, "tile", "item, size", tile_of_item},
};

}  // namespace

std::span<const Builtin> offsets_builtins() { return table; }

}  // namespace pavo::front
