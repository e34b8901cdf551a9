// Chooses a codec for each page, and undoes it.
#pragma once

#include <functional>

#include "training/sandbox/pager/dictionaries.h"
#include "training/sandbox/pager/pool.h"

namespace pavo::sandbox {

/// What the sandboxes of one template share.
struct Commons {
  /// Reads the template's page at an address. False if it has none.
  std::function<bool(Address, Page&)> original;
  Pool pool;
  Dictionaries dictionaries;
};

/// For one thread. It holds some hundreds of kilobytes, so an idle sandbox keeps none.
class Coder {
 public:
  explicit Coder(Commons& commons) : commons_(commons) {}

  /// Empty if no codec shrinks the page.
  Packed encode(Address address, const Page& page);

  /// For a page that was `before` when last taken. Returns that if it is unchanged, a patch if it
  /// has changed little, and otherwise nothing.
  Packed revise(Address address, const Page& page, const Packed& before);

  /// zstd with no dictionary, which the benchmark compares with.
  Packed encode_plainly(const Page& page);

  /// Throws if the result is not the page that was encoded.
  void decode(Address address, const Packed& packed, Page& page);

 private:
  /// Less than a page, by what it costs to keep one.
  using Room = std::array<uint8_t, page_size - 64>;
  static constexpr size_t most_models = 2;

  Packed encode_with_zstd(const Page& page, size_t size_to_beat);
  size_t compress(const Page& page, Room& room, const ZSTD_CDict* dictionary,
                  std::span<const Page> prefix = {});
  void decompress(const Packed& packed, Page& page, std::span<const Page> prefix = {});
  std::span<const Page> unpack(std::span<const Packed> models);
  void expand(Address address, const Packed& packed, Page& page);
  void train_if_due();

  Commons& commons_;
  std::shared_ptr<ZSTD_CCtx> compressor_;
  /// Without and with a prefix, as zstd slows down whenever its dictionary changes.
  std::shared_ptr<ZSTD_DCtx> decompressors_[2];
  /// The models last unpacked. Neighbouring pages tend to need the same ones.
  std::array<Packed, most_models> unpacked_;
  std::array<Page, most_models> prefix_;
  Room cheap_, alone_, after_models_;
};

}  // namespace pavo::sandbox
