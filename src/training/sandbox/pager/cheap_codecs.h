// The codecs that take well under a microsecond to undo, and the checksum that guards all codecs.
//
// An encoder returns the size that it wrote, or `room.size()` if that is not enough.
#pragma once

#include <span>

#include "training/sandbox/pager/page.h"

namespace pavo::sandbox {

/// Runs of equal words: a length of two bytes, then the word.
size_t encode_runs(const Page& page, std::span<uint8_t> room);
void decode_runs(std::span<const uint8_t> code, Page& page);

/// The bytes in which a page differs from the template's. For each word that differs: how many
/// words were skipped, a mask, and the new bytes. A changed reference count costs three bytes.
size_t encode_delta(const Page& page, const Page& original, std::span<uint8_t> room);
/// `page` holds the original at first.
void apply_delta(std::span<const uint8_t> code, Page& page);

/// Also tells whether a page has changed, which is why it has 64 bits.
uint64_t checksum(const Page& page);

}  // namespace pavo::sandbox
