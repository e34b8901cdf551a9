#include "training/sandbox/pager/coder.h"

#include <algorithm>
#include <stdexcept>

#include "training/sandbox/pager/cheap_codecs.h"

namespace pavo::sandbox {
namespace {

/// A code this short is kept without trying anything slower.
constexpr size_t short_enough = 160;
/// A page whose models bring it down to this is not also tried alone.
constexpr size_t hard_to_beat = 600;
constexpr size_t training_pages = 1000;

/// What a slower codec must get below to be worth its time.
size_t clearly_below(size_t size) { return size - size / 8; }

template <class Context>
Context* created(std::shared_ptr<Context>& held, Context* (*create)(), size_t (*free)(Context*)) {
  if (!held) held.reset(create(), free);
  if (!held) throw std::bad_alloc();
  return held.get();
}

}  // namespace

Packed Coder::encode(Address address, const Page& page) {
  Codec codec = Codec::runs;
  size_t size = encode_runs(page, cheap_);
  if (Page original; commons_.original(address, original)) {
    const size_t delta = encode_delta(page, original, std::span(alone_).first(size));
    if (delta < size) {
      codec = Codec::delta;
      size = delta;
      std::copy_n(alone_.begin(), size, cheap_.begin());
    }
  }
  const bool shrinks = size < cheap_.size();
  if (size > short_enough) {
    if (Packed smaller = encode_with_zstd(page, shrinks ? clearly_below(size) : size))
      return smaller;
  }
  return shrinks ? Packed(codec, checksum(page), std::span(cheap_).first(size)) : Packed();
}

Packed Coder::revise(Address address, const Page& page, const Packed& before) {
  const uint64_t sum = checksum(page);
  if (before.checksum() == sum) return before;
  if (before.codec() == Codec::runs || before.codec() == Codec::delta) return {};
  const Packed& base = before.codec() == Codec::patch ? before.models()[0] : before;
  Page earlier;
  decode(address, base, earlier);
  const size_t size = encode_delta(page, earlier, std::span(cheap_).first(short_enough));
  if (size == short_enough) return {};
  return {Codec::patch, sum, std::span(cheap_).first(size), 0, {&base, 1}};
}

Packed Coder::encode_plainly(const Page& page) {
  const size_t size = compress(page, alone_, nullptr);
  if (size == alone_.size()) return {};
  return {Codec::zstd, checksum(page), std::span(alone_).first(size)};
}

Packed Coder::encode_with_zstd(const Page& page, size_t size_to_beat) {
  train_if_due();
  const Sketch hashes = sketch(page);
  const std::vector<Packed> models = commons_.pool.models_like(hashes, most_models);
  const size_t after =
      models.empty() ? page_size : compress(page, after_models_, nullptr, unpack(models));
  const auto dictionary = commons_.dictionaries.newest();
  const size_t alone =
      after <= hard_to_beat ? page_size : compress(page, alone_, dictionary.tables.get());
  // A page that leans on models is slower to decode, and cannot be a model itself.
  if (after < size_to_beat && after < alone * 3 / 4)
    return {Codec::zstd_after_models, checksum(page), std::span(after_models_).first(after), 0,
            models};
  if (alone >= size_to_beat) return {};
  Packed model(Codec::zstd, checksum(page), std::span(alone_).first(alone), dictionary.number);
  // As a prefix, such a page would be mistaken for a trained dictionary.
  if (static_cast<uint32_t>(page[0]) != ZSTD_MAGIC_DICTIONARY)
    commons_.pool.add_model(model, hashes);
  return model;
}

void Coder::decode(Address address, const Packed& packed, Page& page) {
  expand(address, packed, page);
  if (checksum(page) != packed.checksum()) throw std::runtime_error("a page came back changed");
}

void Coder::expand(Address address, const Packed& packed, Page& page) {
  switch (packed.codec()) {
    case Codec::runs: return decode_runs(packed.code(), page);
    case Codec::delta:
      if (!commons_.original(address, page)) throw std::runtime_error("the template is gone");
      return apply_delta(packed.code(), page);
    case Codec::zstd:
    case Codec::zstd_after_models: return decompress(packed, page, unpack(packed.models()));
    case Codec::patch:
      expand(address, packed.models()[0], page);
      return apply_delta(packed.code(), page);
  }
}

size_t Coder::compress(const Page& page, Room& room, const ZSTD_CDict* dictionary,
                       std::span<const Page> prefix) {
  ZSTD_CCtx* context = created(compressor_, ZSTD_createCCtx, ZSTD_freeCCtx);
  ZSTD_CCtx_reset(context, ZSTD_reset_session_and_parameters);
  ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, prefix.empty() ? zstd_level : 1);
  ZSTD_CCtx_setParameter(context, ZSTD_c_dictIDFlag, 0);
  if (dictionary) ZSTD_CCtx_refCDict(context, dictionary);
  if (!prefix.empty()) ZSTD_CCtx_refPrefix(context, prefix.data(), prefix.size_bytes());
  const size_t size = ZSTD_compress2(context, room.data(), room.size(), page.data(), page_size);
  return ZSTD_isError(size) ? room.size() : size;
}

void Coder::decompress(const Packed& packed, Page& page, std::span<const Page> prefix) {
  ZSTD_DCtx* context = created(decompressors_[!prefix.empty()], ZSTD_createDCtx, ZSTD_freeDCtx);
  const std::span code = packed.code();
  const size_t size =
      prefix.empty()
          ? ZSTD_decompress_usingDDict(context, page.data(), page_size, code.data(), code.size(),
                                       commons_.dictionaries.for_decoding(packed.dictionary()))
          : ZSTD_decompress_usingDict(context, page.data(), page_size, code.data(), code.size(),
                                      prefix.data(), prefix.size_bytes());
  if (size != page_size) throw std::runtime_error("zstd cannot decode a page");
}

std::span<const Page> Coder::unpack(std::span<const Packed> models) {
  for (size_t place = 0; place < models.size(); ++place) {
    const size_t found = std::ranges::find(unpacked_, models[place]) - unpacked_.begin();
    if (found == place) continue;
    if (found < most_models) {
      std::swap(unpacked_[found], unpacked_[place]);
      std::swap(prefix_[found], prefix_[place]);
    } else {
      decompress(models[place], prefix_[place]);
      unpacked_[place] = models[place];
    }
  }
  return std::span(prefix_).first(models.size());
}

void Coder::train_if_due() {
  if (!commons_.dictionaries.claim_training(commons_.pool.models_added())) return;
  const std::vector<Packed> models = commons_.pool.sample(training_pages);
  std::vector<Page> samples(models.size());
  for (size_t index = 0; index < models.size(); ++index) decompress(models[index], samples[index]);
  commons_.dictionaries.train(samples);
}

}  // namespace pavo::sandbox
