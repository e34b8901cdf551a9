#include "training/sandbox/pager/pool.h"

#include <algorithm>
#include <cstring>
#include <memory>

namespace pavo::sandbox {
namespace {

constexpr uint32_t no_hash = ~0u;
constexpr int index_bits = 18;
// An entry of the index is a slot, and above it some more bits of the hash.
constexpr int slot_bits = 22;
constexpr uint32_t slot_mask = (1 << slot_bits) - 1;

size_t place_of(uint32_t hash) { return hash * 0x9E3779B1u >> (32 - index_bits); }
uint32_t tag_of(uint32_t hash) { return (hash * 0x85EBCA6Bu & ~slot_mask) | 1u << slot_bits; }

}  // namespace

Packed::Packed(Codec codec, uint64_t checksum, std::span<const uint8_t> code, uint8_t dictionary,
               std::span<const Packed> models)
    : header_(new(operator new(sizeof(Header) + models.size_bytes() + code.size()))
                  Header{1, static_cast<uint16_t>(code.size()), codec, dictionary,
                         static_cast<uint8_t>(models.size()), checksum}) {
  Packed* after_models =
      std::uninitialized_copy(models.begin(), models.end(), reinterpret_cast<Packed*>(header_ + 1));
  std::ranges::copy(code, reinterpret_cast<uint8_t*>(after_models));
}

Packed::~Packed() {
  if (!header_ || --header_->references > 0) return;
  std::destroy_n(reinterpret_cast<Packed*>(header_ + 1), header_->model_count);
  operator delete(header_);
}

Sketch sketch(const Page& page) {
  Sketch least;
  least.fill(no_hash);
  for (const uint64_t word : page) {
    // Pointers differ between siblings, and small numbers are everywhere. Text and code remain.
    if (static_cast<uint16_t>((word >> 48) + 1) <= 1) continue;
    uint64_t hash = word * 0x9E3779B97F4A7C15;
    hash = (hash ^ hash >> 29) * 0xBF58476D1CE4E5B9;
    uint32_t& bucket = least[(hash >> 20) % least.size()];
    bucket = std::min(bucket, static_cast<uint32_t>(hash >> 32));
  }
  return least;
}

void Pool::add_model(const Packed& model, const Sketch& sketch) {
  const std::lock_guard lock(mutex_);
  index_.resize(size_t{1} << index_bits);
  if (free_slots_.empty()) {
    if (models_.size() > slot_mask) return;
    free_slots_.push_back(models_.size());
    models_.emplace_back();
  }
  const uint32_t slot = free_slots_.back();
  free_slots_.pop_back();
  models_[slot] = model;
  ++added_;
  for (const uint32_t hash : sketch)
    if (hash != no_hash) index_[place_of(hash)] = tag_of(hash) | slot;
}

std::vector<Packed> Pool::models_like(const Sketch& sketch, size_t most) {
  const std::lock_guard lock(mutex_);
  if (index_.empty()) return {};
  std::vector<uint32_t> votes;
  for (const uint32_t hash : sketch) {
    const uint32_t entry = index_[place_of(hash)];
    if (hash != no_hash && (entry & ~slot_mask) == tag_of(hash) && models_[entry & slot_mask])
      votes.push_back(entry & slot_mask);
  }
  std::vector<Packed> found;
  while (!votes.empty() && found.size() < most) {
    const auto count = [&](uint32_t slot) { return std::ranges::count(votes, slot); };
    const uint32_t best = std::ranges::max(votes, {}, count);
    // One shared word is usually a coincidence.
    if (found.empty() && count(best) < 2) break;
    found.push_back(models_[best]);
    std::erase(votes, best);
  }
  return found;
}

std::vector<Packed> Pool::sample(size_t most) {
  const std::lock_guard lock(mutex_);
  std::vector<Packed> chosen;
  for (size_t slot = 0; slot < models_.size(); slot += models_.size() / most + 1)
    if (models_[slot]) chosen.push_back(models_[slot]);
  return chosen;
}

void Pool::sweep() {
  const std::lock_guard lock(mutex_);
  for (uint32_t slot = 0; slot < models_.size(); ++slot) {
    if (!models_[slot] || models_[slot].header_->references > 1) continue;
    models_[slot] = {};
    free_slots_.push_back(slot);
  }
}

}  // namespace pavo::sandbox
