#include "verify/moment.h"

#include <algorithm>

#include "ir/tile_queries.h"

namespace pavo::prover {

Exprs Moment::operator()(const Exprs& exprs) const {
  Exprs result;
  for (const Expr& expr : exprs) result.push_back((*this)(expr));
  return result;
}

Moment another_moment(Symbols& symbols, tile::OpId op, Sharing sharing) {
  const tile::OpId role = tile::role_of(symbols.kernel(), op);
  Exprs shared;
  if (sharing >= Sharing::Item) shared = symbols.item();
  if (sharing >= Sharing::Copy) shared.push_back(symbols.copy(role));
  if (sharing >= Sharing::Thread) shared.push_back(symbols.thread(role));
  Moment moment{op};
  for (const Expr& variable : symbols.moment(op)) {
    if (std::find(shared.begin(), shared.end(), variable) != shared.end()) continue;
    moment.renaming.emplace(variable, symbols.fresh(variable.name(), variable.range()));
  }
  return moment;
}

std::vector<tile::OpId> enclosing_loops(const tile::Kernel& kernel, tile::OpId op) {
  std::vector<tile::OpId> loops;
  for (tile::OpId at = kernel.op(op).parent; at != tile::absent; at = kernel.op(at).parent) {
    if (kernel.op(at).as<tile::For>() != nullptr) loops.insert(loops.begin(), at);
  }
  return loops;
}

bool encloses(const tile::Kernel& kernel, tile::OpId outer, tile::OpId inner) {
  while (inner != tile::absent && inner != outer) inner = kernel.op(inner).parent;
  return inner == outer;
}

Expr precedes(const Symbols& symbols, const Moment& first, const Moment& second) {
  const std::vector<tile::OpId> ours = enclosing_loops(symbols.kernel(), first.op);
  const std::vector<tile::OpId> theirs = enclosing_loops(symbols.kernel(), second.op);
  auto common = std::mismatch(ours.begin(), ours.end(), theirs.begin(), theirs.end()).first;
  Expr earlier = Expr::truth(first.op < second.op);
  while (common != ours.begin()) {
    const Expr trip = symbols.trip(*--common);
    earlier = first(trip) < second(trip) || (first(trip) <= second(trip) && earlier);
  }
  return earlier;
}

Expr all_equal(const Exprs& left, const Exprs& right) {
  Exprs conditions;
  for (size_t i = 0; i < left.size(); ++i) conditions.push_back(equal(left[i], right.at(i)));
  return all_of(conditions);
}

}  // namespace pavo::prover
