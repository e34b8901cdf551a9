// zstd dictionaries, trained on the pages of sibling sandboxes. Number 0 is no dictionary.
#pragma once

#include <zstd.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <span>

#include "training/sandbox/pager/page.h"

namespace pavo::sandbox {

constexpr int zstd_level = 3;

/// Any thread may use it. A dictionary can be decoded with for ever; only the newest encodes.
class Dictionaries {
 public:
  struct Newest {
    uint8_t number = 0;
    std::shared_ptr<ZSTD_CDict> tables;
  };

  Newest newest();
  const ZSTD_DDict* for_decoding(uint8_t number) const { return decoders_[number].get(); }

  /// True for one caller, each time that the pool has grown manyfold. That caller should train.
  bool claim_training(uint64_t pages_seen);
  void train(std::span<const Page> samples);

 private:
  std::mutex mutex_;
  Newest newest_;
  std::array<std::shared_ptr<ZSTD_DDict>, 16> decoders_;
  uint64_t next_training_ = 512;
};

}  // namespace pavo::sandbox
