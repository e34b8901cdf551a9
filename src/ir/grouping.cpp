#include "ir/grouping.h"

namespace pavo {

bool is_batched(const Contract& contract, const Grouping& grouping) {
  return contract.tensors[grouping.keys].shape.size() == 3;
}

Expr entry_count(const Contract& contract, const Grouping& grouping) {
  const Exprs& shape = contract.tensors[grouping.keys].shape;
  return shape[shape.size() - 2] * shape.back();
}

Expr element_of(const Contract& contract, const Grouping& grouping, int tensor, const Expr& batch,
                Exprs index) {
  if (is_batched(contract, grouping)) index.insert(index.begin(), batch);
  const TensorParameter& parameter = contract.tensors[tensor];
  return Expr::apply(parameter.name, std::move(index), range_of(parameter.dtype));
}

Expr batch_of(const Contract& contract, const Grouping& grouping, const Expr& element) {
  return is_batched(contract, grouping) ? element.operands().front() : 0;
}

GroupingFacts facts_of(const Contract& contract, const Grouping& grouping) {
  const Exprs& shape = contract.tensors[grouping.keys].shape;
  const Expr& rows = shape[shape.size() - 2];
  const Expr& columns = shape.back();
  const Expr& tiles = contract.tensors[grouping.group].shape.back();
  const Expr& count = grouping.count;
  const int64_t pad = grouping.pad;

  const Binder batch{Expr::variable("#batch"), 0, is_batched(contract, grouping) ? shape[0] : 1};
  const Expr tile = Expr::variable("#tile");
  const Expr position = Expr::variable("#position");
  const Expr i = Expr::variable("#row");
  const Expr j = Expr::variable("#column");
  const Expr g = Expr::variable("#group");

  const auto at = [&](int tensor, Exprs index) {
    return element_of(contract, grouping, tensor, batch.variable, std::move(index));
  };
  const auto fact = [&](std::vector<Binder> binders, const Exprs& conditions) {
    binders.insert(binders.begin(), batch);
    return Requirement{grouping.span, "the contract of pv.group_by", std::move(binders),
                       all_of(conditions)};
  };
  const auto is_used = [&](const Expr& x) { return x % pad < at(grouping.size, {x / pad}); };

  const Expr group = at(grouping.group, {tile});
  const Expr size = at(grouping.size, {tile});
  const Expr row = at(grouping.row, {position});
  const Expr column = at(grouping.column, {position});
  const Expr key = at(grouping.keys, {i, j});
  const Expr place = at(grouping.place, {i, j});
  const Expr first = at(grouping.first, {g});
  return {
      fact({{tile, 0, tiles}}, {between(-1, group, count), between(0, size, pad + 1),
                                select(group < 0, size <= 0, size > 0)}),
      fact({{position, 0, tiles * pad}},
           {implies(is_used(position), all_of({between(0, row, rows), between(0, column, columns),
                                               equal(at(grouping.place, {row, column}), position),
                                               equal(at(grouping.keys, {row, column}),
                                                     at(grouping.group, {position / pad}))}))}),
      fact({{i, 0, rows}, {j, 0, columns}},
           {select(
               between(0, key, count),
               all_of({between(0, place, tiles * pad), is_used(place),
                       equal(at(grouping.row, {place}), i), equal(at(grouping.column, {place}), j),
                       equal(at(grouping.group, {place / pad}), key)}),
               equal(place, -1))}),
      fact({{g, 0, count}}, {first >= 0, between(first, at(grouping.first, {g + 1}), tiles + 1)}),
      fact({{tile, 0, tiles}, {g, 0, count + 1}},
           {select(tile < first, between(0, group, g), !between(0, group, g))}),
  };
}

}  // namespace pavo
