#include "verify/earlier_facts.h"

#include <algorithm>

#include "verify/premises.h"

namespace pavo::prover {
namespace {

Exprs reads_of(const Contract& contract, const Exprs& reads, std::initializer_list<int> tensors) {
  Exprs found = reads;
  std::erase_if(found, [&](const Expr& read) {
    return std::ranges::none_of(tensors,
                                [&](int x) { return contract.tensors[x].name == read.name(); });
  });
  return found;
}

/// The computed tensor that a guarantee reads only at its binders, if it reads no other.
std::optional<std::string> sole_subject(const Contract& contract, const Requirement& guarantee) {
  Exprs binders;
  for (const Binder& binder : guarantee.binders) binders.push_back(binder.variable);
  Exprs reads = collect(expressions_of(guarantee), Expr::Kind::Apply);
  std::erase_if(reads, [&](const Expr& read) {
    const std::optional<int> tensor = find_tensor(contract, read.name());
    return !tensor || !contract.tensors[*tensor].is_computed;
  });
  if (reads.size() != 1 || reads[0].operands() != binders) return std::nullopt;
  return reads[0].name();
}

}  // namespace

EarlierFacts::EarlierFacts(const Contract& contract) : contract_(contract) {
  for (const Grouping& grouping : contract.groupings)
    groupings_.push_back(facts_of(contract, grouping));
  for (const Requirement& guarantee : contract.established) {
    if (const auto tensor = sole_subject(contract, guarantee)) {
      pointwise_.push_back({guarantee, *tensor});
      for (const int read : tensors_in(contract, expressions_of(guarantee))) {
        if (std::ranges::count(contract.offsets, read, &Offsets::tensor) == 0)
          tensors_.insert(read);
      }
    } else {
      others_.push_back(guarantee);
    }
  }
}

Expr EarlierFacts::of_groupings(const Expr& condition) const {
  if (groupings_.empty()) return 1;
  const Exprs reads = collect(condition, Expr::Kind::Apply);
  Exprs found;
  for (size_t number = 0; number < groupings_.size(); ++number) {
    const Grouping& grouping = contract_.groupings[number];
    const GroupingFacts& facts = groupings_[number];
    const auto add = [&](const Requirement& fact, const Expr& read, Exprs values) {
      values.insert(values.begin(), batch_of(contract_, grouping, read));
      found.push_back(instance_of(fact, values));
    };
    const Exprs tiles = reads_of(contract_, reads, {grouping.group, grouping.size});
    for (const Expr& read : tiles) add(facts.of_tile, read, {read.operands().back()});
    for (const Expr& read : reads_of(contract_, reads, {grouping.row, grouping.column})) {
      add(facts.of_position, read, {read.operands().back()});
      add(facts.of_tile, read, {read.operands().back() / grouping.pad});
    }
    for (const Expr& read : reads_of(contract_, reads, {grouping.place})) {
      add(facts.of_entry, read, {read.operands().end() - 2, read.operands().end()});
      add(facts.of_tile, read, {read / grouping.pad});
    }
    for (const Expr& read : reads_of(contract_, reads, {grouping.first})) {
      const Expr& group = read.operands().back();
      add(facts.of_group, read, {group});
      add(facts.of_group, read, {group - 1});
      for (const Expr& tile : tiles) add(facts.of_run, read, {tile.operands().back(), group});
    }
  }
  return all_of(found);
}

Expr EarlierFacts::of_elements(const Expr& condition) const {
  if (pointwise_.empty()) return 1;
  Exprs found;
  for (const Expr& read : collect(condition, Expr::Kind::Apply)) {
    for (const auto& [guarantee, tensor] : pointwise_) {
      if (read.name() == tensor) found.push_back(instance_of(guarantee, read.operands()));
    }
  }
  return all_of(found);
}

bool EarlierFacts::bears_on(const Expr& condition) const {
  return !tensors_.empty() && std::ranges::any_of(tensors_in(contract_, condition), [&](int read) {
    return tensors_.contains(read);
  });
}

Expr EarlierFacts::hints(const Expr& condition) const {
  const Exprs reads = collect(condition && of_groupings(condition), Expr::Kind::Apply);
  Exprs found;
  for (const Grouping& grouping : contract_.groupings) {
    const Expr entries = entry_count(contract_, grouping);
    const Expr& count = contract_.tensors[grouping.group].shape.back();
    found.push_back(count <= entries);
    const Exprs tiles = reads_of(contract_, reads, {grouping.group, grouping.size});
    for (const Expr& read : tiles) {
      const Expr batch = batch_of(contract_, grouping, read);
      const Expr& tile = read.operands().back();
      const auto at = [&](int tensor, const Expr& index) {
        return element_of(contract_, grouping, tensor, batch, {index});
      };
      // Reading a tile's first row brings in the key that put it there.
      const Expr is_used = between(0, tile, count) && at(grouping.size, tile) > 0;
      found.push_back(implies(is_used, at(grouping.row, tile * grouping.pad) >= 0 &&
                                           tile + at(grouping.size, tile) <= entries));
      const Expr earlier = at(grouping.group, tile - 1);
      found.push_back(implies(is_used && tile > 0,
                              at(grouping.row, (tile - 1) * grouping.pad) >= 0 && earlier >= 0 &&
                                  earlier <= at(grouping.group, tile) &&
                                  (earlier < at(grouping.group, tile) || entries > grouping.pad)));
    }
  }
  return all_of(found);
}

}  // namespace pavo::prover
