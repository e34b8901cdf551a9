// The compressed pages of all of a template's sandboxes.
//
// A page that zstd coded on its own is a *model*. Sandboxes that import the same module hold nearly
// the same pages at other addresses, so later pages look for models that resemble them, and are
// coded with those as their dictionary. A model lasts as long as any page that needs it.
#pragma once

#include <atomic>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "training/sandbox/pager/page.h"

namespace pavo::sandbox {

/// A patch is a delta against an earlier state of the page, which is its one model.
enum class Codec : uint8_t { runs, delta, zstd, zstd_after_models, patch };

class Pool;

/// A counted reference to a compressed page. It is one pointer wide, as there are very many.
class Packed {
 public:
  Packed() = default;
  Packed(Codec codec, uint64_t checksum, std::span<const uint8_t> code, uint8_t dictionary = 0,
         std::span<const Packed> models = {});
  Packed(const Packed& other) : header_(other.header_) {
    if (header_) ++header_->references;
  }
  Packed(Packed&& other) noexcept : header_(std::exchange(other.header_, nullptr)) {}
  Packed& operator=(Packed other) noexcept {
    std::swap(header_, other.header_);
    return *this;
  }
  ~Packed();

  explicit operator bool() const { return header_ != nullptr; }
  bool operator==(const Packed&) const = default;

  Codec codec() const { return header_->codec; }
  uint64_t checksum() const { return header_->checksum; }
  uint8_t dictionary() const { return header_->dictionary; }
  std::span<const Packed> models() const {
    return {reinterpret_cast<const Packed*>(header_ + 1), header_->model_count};
  }
  std::span<const uint8_t> code() const {
    return {reinterpret_cast<const uint8_t*>(models().data() + models().size()), header_->size};
  }

 private:
  friend class Pool;

  /// The models follow it in memory, and then the code.
  struct Header {
    std::atomic<uint32_t> references;
    uint16_t size;
    Codec codec;
    uint8_t dictionary : 4;
    uint8_t model_count : 4;
    uint64_t checksum;
  };

  Header* header_ = nullptr;
};

/// A few hashes of a page's words. Two pages share each with the chance that they share a word.
using Sketch = std::array<uint32_t, 16>;
Sketch sketch(const Page& page);

/// Finds models. Any thread may use it.
class Pool {
 public:
  void add_model(const Packed& model, const Sketch& sketch);

  /// Up to `most` models, the likest first.
  std::vector<Packed> models_like(const Sketch& sketch, size_t most);

  /// Up to `most` models, from all over the pool.
  std::vector<Packed> sample(size_t most);

  /// How many models there have ever been.
  uint64_t models_added() const { return added_; }

  /// Frees the models that only the pool still holds.
  void sweep();

 private:
  std::mutex mutex_;
  std::vector<Packed> models_;
  std::vector<uint32_t> free_slots_;
  /// From a hash to a slot of `models_`. Entries may be stale: a wrong model only compresses badly.
  std::vector<uint32_t> index_;
  std::atomic<uint64_t> added_ = 0;
};

}  // namespace pavo::sandbox
