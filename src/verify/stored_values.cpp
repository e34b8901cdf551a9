#include "verify/stored_values.h"

#include <algorithm>

#include "ir/tile_queries.h"
#include "verify/sums.h"

namespace pavo::prover {

using namespace tile;

namespace {

bool is_tensor_with(const Kernel& kernel, const Memory& memory, Access access) {
  return memory.space == Space::Global && kernel.contract.tensors.at(memory.index).access == access;
}

Expr given_element(const Kernel& kernel, const Memory& memory, const Exprs& indices) {
  return Expr::apply(name_of(kernel, memory), indices, range_of(dtype_of(kernel, memory)));
}

}  // namespace

const MemoryAccess& StoredValues::read_of(OpId op) const {
  return *std::find_if(accesses_.begin(), accesses_.end(), [&](const MemoryAccess& access) {
    return access.op == op && access.mode == MemoryAccess::Mode::Read;
  });
}

std::optional<Expr> StoredValues::written(const MemoryAccess& write) {
  const Kernel& kernel = symbols_.kernel();
  if (const auto* store = kernel.op(write.op).as<Store>()) {
    return symbols_.operand(write.op, store->value, write.element);
  }
  if (write.mode == MemoryAccess::Mode::Atomic) return std::nullopt;
  const MemoryAccess& read = read_of(write.op);
  if (!is_tensor_with(kernel, read.memory, Access::In)) return std::nullopt;
  Moment same_element{read.op, replacing(read.element, write.element)};
  same_element.renaming.erase(0);
  return same_element(select(read.happens, given_element(kernel, read.memory, read.indices), 0));
}

Expr StoredValues::fact_of(OpId load, const Expr& application) {
  const Kernel& kernel = symbols_.kernel();
  if (accesses_.empty()) accesses_ = memory_accesses(symbols_);
  const MemoryAccess& read = read_of(load);
  Exprs variables = symbols_.moment(load);
  variables.insert(variables.end(), read.element.begin(), read.element.end());
  if (variables.size() != application.operands().size()) return 1;
  Moment reading{load, replacing(variables, application.operands())};
  reading.renaming.erase(0);
  const Exprs indices = reading(read.indices);

  const bool is_given = is_tensor_with(kernel, read.memory, Access::InOut);
  Exprs sources = {equal(application, is_given ? given_element(kernel, read.memory, indices) : 0)};
  for (const MemoryAccess& write : accesses_) {
    if (write.mode == MemoryAccess::Mode::Read || write.memory.space != read.memory.space ||
        write.memory.index != read.memory.index) {
      continue;
    }
    const std::optional<Expr> value = written(write);
    if (!value) return 1;
    Moment writing = another_moment(symbols_, write.op, Sharing::Nothing);
    for (const Expr& coordinate : write.element) {
      if (!coordinate.is_constant())
        writing.renaming[coordinate] = symbols_.fresh("element", coordinate.range());
    }
    const Expr same_item = all_equal(writing(symbols_.item()), reading(symbols_.item()));
    sources.push_back(
        all_of({read.memory.space == Space::Shared ? same_item : 1, writing(write.happens),
                all_equal(writing(write.indices), indices), equal(application, writing(*value))}));
  }
  return any_of(sources);
}

Expr StoredValues::facts(const Expr& condition) {
  const Kernel& kernel = symbols_.kernel();
  Exprs found;
  for (const Expr& application : collect(condition, Expr::Kind::Apply)) {
    const ValueId value = symbols_.unknown_value(application);
    if (value == absent || is_float(kernel.value(value).dtype) ||
        kernel.definer(value).as<Load>() == nullptr) {
      continue;
    }
    if (!facts_.contains(application))
      facts_.emplace(application, fact_of(kernel.value(value).definer, application));
    found.push_back(facts_.at(application));
  }
  return all_of(found);
}

}  // namespace pavo::prover
