// SHA-256, for cache keys and checksums.
#pragma once

#include <string>
#include <string_view>

namespace pavo::runtime {

constexpr size_t digest_length = 64;

/// In lower-case hexadecimal.
std::string digest(std::string_view bytes);

}  // namespace pavo::runtime
