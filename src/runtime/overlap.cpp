#include "runtime/overlap.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

namespace pavo::runtime {
namespace {

constexpr int64_t step_limit = 1 << 22;

/// `weight` times any integer from 0 to `most`.
struct Term {
  int64_t weight = 0;
  int64_t most = 0;
};

/// The x with `a * x % modulus == 1`, for coprime arguments.
int64_t inverse(int64_t a, int64_t modulus) {
  std::pair<int64_t, int64_t> remainders = {modulus, a % modulus};
  std::pair<int64_t, int64_t> factors = {0, 1};
  while (remainders.second != 0) {
    const int64_t quotient = remainders.first / remainders.second;
    remainders = {remainders.second, remainders.first - quotient * remainders.second};
    factors = {factors.second, factors.first - quotient * factors.second};
  }
  return floor_mod(factors.first, modulus);
}

/// Decides whether the terms can add up to a total.
class Knapsack {
 public:
  /// Adds `weight` times any integer from `least` to `most`.
  void add(int64_t weight, int64_t least, int64_t most) {
    base_ += std::min(weight * least, weight * most);
    if (weight != 0 && most > least) terms_.push_back({std::abs(weight), most - least});
  }

  Overlap reaches(int64_t total) {
    merge_terms();
    for (const Term& term : terms_) {
      reach_.push_back(reach_.back() + term.weight * term.most);
      divisor_.push_back(std::gcd(divisor_.back(), term.weight));
    }
    if (search(terms_.size(), total - base_)) return Overlap::Yes;
    return steps_ > step_limit ? Overlap::TooHard : Overlap::No;
  }

 private:
  /// Sorts by weight, and folds each term into a lighter one whose multiples it continues.
  void merge_terms() {
    std::sort(terms_.begin(), terms_.end(), [](Term a, Term b) { return a.weight < b.weight; });
    std::vector<Term> merged;
    for (const Term& term : terms_) {
      const auto host = std::find_if(merged.begin(), merged.end(), [&](const Term& light) {
        return term.weight % light.weight == 0 && term.weight / light.weight <= light.most + 1;
      });
      if (host == merged.end()) {
        merged.push_back(term);
      } else {
        host->most += term.weight / host->weight * term.most;
      }
    }
    terms_ = std::move(merged);
  }

  /// Whether the `count` lightest terms can add up to `total`.
  bool search(size_t count, int64_t total) {
    if (total < 0 || total > reach_[count]) return false;
    if (count == 0) return true;
    if (total % divisor_[count] != 0) return false;
    if (count == 1) return true;

    // Only one residue of the heaviest term's factor leaves a multiple of the others' divisor.
    const auto [weight, most] = terms_[count - 1];
    const int64_t common = divisor_[count];
    const int64_t period = divisor_[count - 1] / common;
    const auto residue = static_cast<int64_t>(static_cast<__int128>(total / common) *
                                              inverse(weight / common, period) % period);
    int64_t factor = std::max<int64_t>(0, ceil_div(total - reach_[count - 1], weight));
    factor += floor_mod(residue - factor, period);
    for (; factor <= std::min(most, total / weight) && ++steps_ <= step_limit; factor += period) {
      if (search(count - 1, total - factor * weight)) return true;
    }
    return false;
  }

  std::vector<Term> terms_;
  int64_t base_ = 0;
  // Of the n lightest terms, at index n: their greatest sum, and their common divisor.
  std::vector<int64_t> reach_ = {0};
  std::vector<int64_t> divisor_ = {0};
  int64_t steps_ = 0;
};

/// Adds the offset of any of the tensor's bytes, times `sign`.
void add_bytes(Knapsack& sum, const TensorView& tensor, int64_t sign) {
  const int size = size_in_bytes(tensor.dtype);
  sum.add(sign, 0, size - 1);
  for (int axis = 0; axis < tensor.rank; ++axis) {
    if (tensor.shape[axis] == 1) continue;
    sum.add(sign * size * tensor.strides[axis], 0, tensor.shape[axis] - 1);
  }
}

/// Whether each axis steps over all of those after it, as in any slice of a row-major tensor.
bool is_nested(const TensorView& tensor) {
  int64_t reach = 0;
  for (int axis = tensor.rank - 1; axis >= 0; --axis) {
    if (tensor.shape[axis] == 1) continue;
    if (std::abs(tensor.strides[axis]) <= reach) return false;
    reach += std::abs(tensor.strides[axis]) * (tensor.shape[axis] - 1);
  }
  return true;
}

}  // namespace

Overlap overlap(const TensorView& first, const TensorView& second) {
  const ByteRange one = byte_range(first);
  const ByteRange other = byte_range(second);
  const int64_t distance = second.address() - first.address();
  if (one.end == one.begin || other.end == other.begin) return Overlap::No;
  if (one.end <= distance + other.begin || distance + other.end <= one.begin) return Overlap::No;
  Knapsack difference;
  add_bytes(difference, first, 1);
  add_bytes(difference, second, -1);
  return difference.reaches(distance);
}

Overlap self_overlap(const TensorView& tensor) {
  if (tensor.empty() || is_nested(tensor)) return Overlap::No;
  // Two distinct indices first differ on some axis, and one of them is the greater there.
  Overlap answer = Overlap::No;
  for (int first = 0; first < tensor.rank && answer != Overlap::Yes; ++first) {
    if (tensor.shape[first] == 1) continue;
    Knapsack difference;
    for (int axis = first; axis < tensor.rank; ++axis) {
      const int64_t most = tensor.shape[axis] - 1;
      difference.add(tensor.strides[axis], axis == first ? 1 : -most, most);
    }
    if (const Overlap found = difference.reaches(0); found != Overlap::No) answer = found;
  }
  return answer;
}

}  // namespace pavo::runtime
