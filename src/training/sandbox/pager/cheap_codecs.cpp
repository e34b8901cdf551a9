#include "training/sandbox/pager/cheap_codecs.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace pavo::sandbox {
namespace {

constexpr size_t run_size = sizeof(uint16_t) + sizeof(uint64_t);
constexpr size_t longest_skip = 255;
constexpr size_t largest_change = 2 + sizeof(uint64_t);

}  // namespace

size_t encode_runs(const Page& page, std::span<uint8_t> room) {
  size_t size = 0;
  for (size_t first = 0; first < words_in_page; size += run_size) {
    if (size + run_size >= room.size()) return room.size();
    uint16_t length = 1;
    while (first + length < words_in_page && page[first + length] == page[first]) ++length;
    std::memcpy(&room[size], &length, sizeof length);
    std::memcpy(&room[size + sizeof length], &page[first], sizeof(uint64_t));
    first += length;
  }
  return size;
}

void decode_runs(std::span<const uint8_t> code, Page& page) {
  uint64_t* next = page.data();
  for (size_t at = 0; at < code.size(); at += run_size) {
    uint16_t length;
    uint64_t word;
    std::memcpy(&length, &code[at], sizeof length);
    std::memcpy(&word, &code[at + sizeof length], sizeof word);
    next = std::fill_n(next, length, word);
  }
}

size_t encode_delta(const Page& page, const Page& original, std::span<uint8_t> room) {
  size_t size = 0;
  size_t skipped = 0;
  for (size_t word = 0; word < words_in_page; ++word) {
    const uint64_t changed = page[word] ^ original[word];
    if (changed == 0 && skipped < longest_skip) {
      ++skipped;
      continue;
    }
    if (size + largest_change >= room.size()) return room.size();
    room[size++] = static_cast<uint8_t>(skipped);
    uint8_t& mask = room[size++] = 0;
    for (int byte = 0; byte < 8; ++byte) {
      if ((changed >> 8 * byte & 0xFF) == 0) continue;
      mask |= 1 << byte;
      room[size++] = static_cast<uint8_t>(page[word] >> 8 * byte);
    }
    skipped = 0;
  }
  return size;
}

void apply_delta(std::span<const uint8_t> code, Page& page) {
  for (size_t at = 0, word = 0; at < code.size(); ++word) {
    word += code[at++];
    for (unsigned mask = code[at++]; mask != 0; mask &= mask - 1) {
      const int shift = 8 * std::countr_zero(mask);
      page[word] = (page[word] & ~(uint64_t{0xFF} << shift)) | uint64_t{code[at++]} << shift;
    }
  }
}

uint64_t checksum(const Page& page) {
  const auto mix = [](uint64_t sum, uint64_t word) {
    return std::rotl(sum + word * 0xBF58476D1CE4E5B9, 29) * 0x9E3779B97F4A7C15;
  };
  uint64_t a = 0, b = 0, c = 0, d = 0;
  for (size_t word = 0; word < words_in_page; word += 4) {
    a = mix(a, page[word]);
    b = mix(b, page[word + 1]);
    c = mix(c, page[word + 2]);
    d = mix(d, page[word + 3]);
  }
  return mix(mix(mix(mix(0, a), b), c), d);
}

}  // namespace pavo::sandbox
