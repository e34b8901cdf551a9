// The unit that the pager moves.
#pragma once

#include <array>
#include <cstdint>

namespace pavo::sandbox {

using Address = uint64_t;

constexpr Address page_size = 4096;
constexpr size_t words_in_page = page_size / sizeof(uint64_t);

using Page = std::array<uint64_t, words_in_page>;

struct Range {
  Address start;
  Address end;

  bool contains(Address address) const { return start <= address && address < end; }
};

}  // namespace pavo::sandbox
