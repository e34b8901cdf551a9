#include "training/sandbox/pager/dictionaries.h"

#define ZDICT_STATIC_LINKING_ONLY
#include <zdict.h>

#include <vector>

namespace pavo::sandbox {

Dictionaries::Newest Dictionaries::newest() {
  const std::lock_guard lock(mutex_);
  return newest_;
}

bool Dictionaries::claim_training(uint64_t pages_seen) {
  const std::lock_guard lock(mutex_);
  if (pages_seen < next_training_) return false;
  next_training_ = 24 * pages_seen;
  return true;
}

void Dictionaries::train(std::span<const Page> samples) {
  std::vector<char> text(112 << 10);
  const std::vector<size_t> sizes(samples.size(), page_size);
  const ZDICT_fastCover_params_t parameters{
      .k = 512, .d = 8, .f = 18, .zParams = {.compressionLevel = zstd_level}};
  const size_t size = ZDICT_trainFromBuffer_fastCover(text.data(), text.size(), samples.data(),
                                                      sizes.data(), sizes.size(), parameters);
  if (ZDICT_isError(size)) return;
  std::shared_ptr<ZSTD_CDict> encoder(ZSTD_createCDict(text.data(), size, zstd_level),
                                      ZSTD_freeCDict);
  std::shared_ptr<ZSTD_DDict> decoder(ZSTD_createDDict(text.data(), size), ZSTD_freeDDict);
  const std::lock_guard lock(mutex_);
  if (!encoder || !decoder || newest_.number + 1 == decoders_.size()) return;
  newest_ = {static_cast<uint8_t>(newest_.number + 1), std::move(encoder)};
  decoders_[newest_.number] = std::move(decoder);
}

}  // namespace pavo::sandbox
