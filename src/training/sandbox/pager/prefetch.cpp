#include "training/sandbox/pager/prefetch.h"

#include <bit>

namespace pavo::sandbox {
namespace {

constexpr int successors = 6;
constexpr int widest_window = 32;
constexpr int64_t longest_stride = 16 * page_size;

constexpr int ranks = 6;

/// How soon to restore a page as a step begins: the higher the sooner, and never at zero.
/// The worker is already running, so what saves the most faults for its time must come first.
int rank(const Entry& entry, bool popular) {
  const unsigned history = entry.history;
  const int evidence = std::popcount(history) + (history >> 1 & 1) + 2 * popular;
  const bool quick = entry.packed.codec() == Codec::runs || entry.packed.codec() == Codec::delta;
  if (evidence < 2) return quick && (history & 0b100);
  return std::min(evidence - 1, ranks - 2) + 2 * quick;
}

}  // namespace

void SiblingSteps::record(size_t step, std::span<const Address> used) {
  constexpr unsigned vote = 63, negligible = 32;
  const std::lock_guard lock(mutex_);
  std::vector<Score>& scores = steps_[std::min(step, steps_.size() - 1)];
  const unsigned first_share = scores.empty() ? 3 * vote : vote;
  std::vector<Score> merged;
  auto next = used.begin();
  for (const Score score : scores) {
    for (; next != used.end() && *next < score.address; ++next) merged.push_back({*next, vote});
    const bool again = next != used.end() && *next == score.address;
    next += again;
    const unsigned share = score.share * 3 / 4 + (again ? vote : 0);
    if (share >= negligible) merged.push_back({score.address, share});
  }
  for (; next != used.end(); ++next) merged.push_back({*next, first_share});
  merged.shrink_to_fit();
  scores = std::move(merged);
}

std::vector<Address> SiblingSteps::likely(size_t step) {
  const std::lock_guard lock(mutex_);
  std::vector<Address> pages;
  for (const Score score : steps_[std::min(step, steps_.size() - 1)])
    if (score.share >= 128) pages.push_back(score.address);
  return pages;
}

Guesses Prefetcher::begin_step() {
  ++step_;
  recorded_ = false;
  last_fault_ = 0;
  const std::vector<Address> popular = siblings_.likely(step_);
  std::array<std::vector<Address>, ranks + 1> ranked;
  for (Entry& entry : table_.all()) {
    entry.history = entry.history << 1;
    if (!entry.absent) continue;
    if (const int place = rank(entry, std::ranges::binary_search(popular, entry.address)))
      ranked[place].push_back(entry.address);
  }
  Guesses guesses;
  for (const std::vector<Address>& pages : ranked)
    guesses.insert(guesses.end(), pages.rbegin(), pages.rend());
  return guesses;
}

void Prefetcher::end_step() {
  if (std::exchange(recorded_, true)) return;
  std::vector<Address> used;
  for (const Entry& entry : table_.all())
    if (entry.history & 1) used.push_back(entry.address);
  siblings_.record(step_, used);
}

void Prefetcher::note_fault(Entry& entry, Guesses& guesses) {
  entry.history |= 1;
  follow_successors(entry, guesses);
  const auto distance = static_cast<int64_t>(entry.address - last_fault_);
  if (!follow_stride(entry.address, page_size, 1, guesses) && distance != 0 &&
      std::abs(distance) <= longest_stride)
    follow_stride(entry.address, distance, 2, guesses);
  if (Entry* last = table_.find(last_fault_)) last->successor = entry.address;
  last_fault_ = entry.address;
}

/// Walks are interleaved, so one is recognised by its trail: the pages behind it that are back.
bool Prefetcher::follow_stride(Address address, int64_t stride, int shortest_trail,
                               Guesses& guesses) {
  int trail = 0;
  while (2 * trail < widest_window) {
    const Entry* behind = table_.find(address - (trail + 1) * stride);
    if (!behind || behind->absent) break;
    ++trail;
  }
  if (trail < shortest_trail) return false;
  for (int ahead = 1; ahead <= 2 * trail; ++ahead)
    if (const Entry* next = table_.find(address + ahead * stride); next && next->absent)
      guesses.push_back(next->address);
  return true;
}

void Prefetcher::follow_successors(const Entry& entry, Guesses& guesses) {
  const Entry* next = &entry;
  for (int count = 0; count < successors && (next = table_.find(next->successor)); ++count)
    if (next->absent) guesses.push_back(next->address);
}

}  // namespace pavo::sandbox
