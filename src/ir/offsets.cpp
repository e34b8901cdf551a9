#include "ir/offsets.h"

#include <bit>

namespace pavo {
namespace {

constexpr std::string_view search_suffix = ".find";

}  // namespace

const Offsets* offsets_named(const Contract& contract, const std::string& tensor) {
  for (const Offsets& offsets : contract.offsets) {
    if (contract.tensors[offsets.tensor].name == tensor) return &offsets;
  }
  return nullptr;
}

Expr sequence_count(const Contract& contract, const Offsets& offsets) {
  return contract.tensors[offsets.tensor].shape.at(0) - 1;
}

Expr start_of(const Expr& sequence, const Expr& offset, int64_t size) {
  return size == by_rows ? offset : offset / size + sequence;
}

Expr sequence_at(const std::string& tensor, const Expr& position, int64_t size) {
  return Expr::apply(tensor + std::string(search_suffix), {position, size}, {0, largest_dim});
}

const Offsets* searched_offsets(const Contract& contract, const Expr& application) {
  const std::string& name = application.name();
  if (!name.ends_with(search_suffix)) return nullptr;
  return offsets_named(contract, name.substr(0, name.size() - search_suffix.size()));
}

Expr search_facts(const Contract& contract, const Expr& search) {
  const Offsets& offsets = *searched_offsets(contract, search);
  const TensorParameter& tensor = contract.tensors[offsets.tensor];
  const Expr& position = search.operands().at(0);
  const auto start = [&](const Expr& sequence) {
    return start_of(sequence, Expr::apply(tensor.name, {sequence}, range_of(tensor.dtype)),
                    search.operands().at(1).value());
  };
  const Expr count = sequence_count(contract, offsets);
  return (search <= 0 || (search < count && start(search) <= position)) &&
         (search + 1 >= count || position < start(search + 1));
}

int64_t run_search(int64_t sequences, const std::function<int64_t(int64_t)>& offset,
                   int64_t position, int64_t size) {
  int64_t found = 0;
  for (auto step = static_cast<int64_t>(std::bit_floor<uint64_t>(sequences)); step > 0; step /= 2) {
    const int64_t next = found + step;
    if (next < sequences && start_of(next, offset(next), size).value() <= position) found = next;
  }
  return found;
}

}  // namespace pavo
