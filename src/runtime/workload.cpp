#include "runtime/workload.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/random.h"
#include "base/text.h"
#include "ir/offsets.h"
#include "runtime/errors.h"
#include "runtime/requirements.h"

namespace pavo::runtime {
namespace {

constexpr int64_t small_integers = 100;

/// Past the first million, floats are copied from those in runs that start at random places.
void fill_floats(HostTensor& tensor, Random& random, Spread spread) {
  constexpr int64_t run = 1021;
  const int64_t drawn = std::min<int64_t>(tensor.size(), 1 << 20);
  for (int64_t i = 0; i < drawn; ++i) {
    const double value = random.normal() * spread.scale;
    tensor.set(i, {.real = spread.is_signed ? value : std::abs(value)});
  }
  const int64_t size = size_in_bytes(tensor.dtype);
  for (int64_t i = drawn; i < tensor.size(); i += run) {
    std::memcpy(&tensor.bytes[i * size], &tensor.bytes[random.below(drawn - run) * size],
                std::min(run, tensor.size() - i) * size);
  }
}

void fill(HostTensor& tensor, Random& random, int64_t integer_limit) {
  const int64_t limit = std::min(integer_limit - 1, range_of(tensor.dtype).high) + 1;
  for (int64_t i = 0, size = tensor.size(); i < size; ++i) tensor.set(i, {random.below(limit)});
}

/// Cuts at random places.
void draw_offsets(HostTensor& tensor, int64_t total, Random& random) {
  std::vector<int64_t> cuts = {0, total};
  while (std::ssize(cuts) < tensor.size())
    cuts.push_back(random.below(std::max<int64_t>(total, 0) + 1));
  std::sort(cuts.begin(), cuts.end());
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.set(i, {cuts[i]});
}

/// Finds contents for index tensors that meet the contract.
class IndexSearch {
 public:
  IndexSearch(Workload& workload, const Signature& signature, std::vector<int> free, Random& random)
      : workload_(workload),
        signature_(signature),
        free_(std::move(free)),
        random_(random),
        call_(workload.solved_call(signature)),
        integers_(signature.integers(call_)) {
    for (const auto& [name, value] : integers_) reach_ = std::max(reach_, value);
    for (const auto& tensor : call_.tensors) {
      if (!tensor) continue;
      for (const int64_t extent : tensor->extents()) reach_ = std::max(reach_, extent);
    }
    reach_ = std::min(reach_, largest_dim);
  }

  void run() {
    // Bounds suit random values; permutations and rising offsets need an ordered start.
    for (const Start start : {Start::Random, Start::Counting, Start::Zero}) {
      for (const int tensor : free_) begin(*workload_.tensors[tensor], start);
      for (int sweep = 0; sweep < 4; ++sweep) {
        if (repair_all()) return;
      }
    }
    const Contract& contract = signature_.contract();
    const auto name_of = [&](int tensor) { return text("`{}`", contract.tensors[tensor].name); };
    refuse(text("cannot draw {} at random so that `{}` holds", join(free_, " and ", name_of),
                broken_->source),
           text("give the contents with --input {}=FILE.npy", contract.tensors[free_[0]].name),
           broken_->span);
  }

 private:
  enum class Start : uint8_t { Random, Counting, Zero };
  struct Stuck {};

  void begin(HostTensor& tensor, Start start) {
    if (start == Start::Random) return fill(tensor, random_, reach_);
    const bool counts = start == Start::Counting && tensor.dtype != DType::Bool;
    for (int64_t i = 0; i < tensor.size(); ++i) tensor.set(i, {counts ? i : 0});
  }

  /// Returns whether there was nothing to repair.
  bool repair_all() {
    bool clean = true;
    try {
      for (const Requirement& requirement : signature_.content_requirements()) {
        // A fault in the user's own file is for the launch to report.
        const std::vector<int> read = tensors_read({requirement}, signature_.contract());
        if (std::none_of(read.begin(), read.end(), [&](int t) { return is_free(t); })) continue;
        for_each_violation(requirement, signature_.contract(), integers_, call_.tensors,
                           [&](const Violation& violation, const std::function<bool()>& holds) {
                             clean = false;
                             broken_ = &requirement;
                             if (!repair(violation, holds)) throw Stuck();
                           });
      }
    } catch (const Stuck&) {
      return false;
    }
    return clean;
  }

  bool repair(const Violation& violation, const std::function<bool()>& holds) {
    std::vector<Violation::Read> reads = violation.reads;
    std::erase_if(reads, [&](auto& read) { return !read.element || !is_free(read.tensor); });
    for (int attempt = 0; attempt < 1000 && !reads.empty(); ++attempt) {
      const Violation::Read& read = reads[random_.below(std::ssize(reads))];
      const DType dtype = signature_.contract().tensors[read.tensor].dtype;
      const int64_t value = std::clamp(guess(attempt), range_of(dtype).low, range_of(dtype).high);
      std::memcpy(read.element, &value, size_in_bytes(dtype));
      if (holds()) return true;
    }
    return false;
  }

  /// From ever narrower ranges, so that a value is spread evenly within whatever bounds it has,
  /// then a dim itself or a negative number.
  int64_t guess(int attempt) {
    const int widths = std::bit_width(static_cast<uint64_t>(reach_));
    const int round = attempt / 3 % (widths + 2);
    if (round < widths) return random_.below((reach_ >> round) + 1);
    if (round == widths || integers_.empty()) return -1 - random_.below(2) * random_.below(reach_);
    return integers_[random_.below(std::ssize(integers_))].second;
  }

  bool is_free(int tensor) const { return std::count(free_.begin(), free_.end(), tensor) > 0; }

  Workload& workload_;
  const Signature& signature_;
  std::vector<int> free_;
  Random& random_;
  Call call_;
  NamedIntegers integers_;
  int64_t reach_ = small_integers;
  const Requirement* broken_ = nullptr;
};

}  // namespace

Call Workload::solved_call(const Signature& signature) {
  tensors.resize(signature.contract().tensors.size());
  Call call{.scalars = scalars};
  for (std::optional<HostTensor>& tensor : tensors) {
    call.tensors.push_back(tensor ? std::optional(tensor->view()) : std::nullopt);
  }
  signature.solve(call, dims);
  return call;
}

void draw_missing_inputs(Workload& workload, const Signature& signature, uint64_t seed,
                         Spread spread) {
  const Contract& contract = signature.contract();
  const Call call = workload.solved_call(signature);
  const std::vector<int> constrained = tensors_read(signature.content_requirements(), contract);
  Random random(seed);
  std::vector<int> free;
  for (int i = 0; i < contract.tensors.size(); ++i) {
    const TensorParameter& parameter = contract.tensors[i];
    if (workload.tensors[i] || parameter.access == Access::Out) continue;
    HostTensor& tensor = workload.tensors[i].emplace(parameter.dtype, signature.shape_of(call, i));
    if (is_float(tensor.dtype)) {
      fill_floats(tensor, random, spread);
    } else {
      fill(tensor, random, small_integers);
    }
    if (const Offsets* offsets = offsets_named(contract, parameter.name)) {
      draw_offsets(tensor, signature.formula(offsets->total)(call.slots), random);
    } else if (std::count(constrained.begin(), constrained.end(), i) > 0) {
      free.push_back(i);
    }
  }
  if (!free.empty()) IndexSearch(workload, signature, free, random).run();
}

}  // namespace pavo::runtime
