#include "runtime/digest.h"

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>

#include "base/text.h"

namespace pavo::runtime {
namespace {

constexpr size_t block_bytes = 64;
using State = std::array<uint32_t, 8>;

/// The standard's constants are the first fractional bits of the roots of the first primes.
struct Constants {
  State initial{};
  std::array<uint32_t, 64> rounds{};

  Constants() {
    const auto fraction = [](double root) {
      return static_cast<uint32_t>(std::ldexp(root - std::floor(root), 32));
    };
    size_t found = 0;
    for (int number = 2; found < rounds.size(); ++number) {
      int divisor = 2;
      while (number % divisor != 0) ++divisor;
      if (divisor < number) continue;
      if (found < initial.size()) initial[found] = fraction(std::sqrt(number));
      rounds[found++] = fraction(std::cbrt(number));
    }
  }
};

const Constants& constants() {
  static const Constants table;
  return table;
}

void absorb(State& state, const char* block) {
  using std::rotr;
  std::array<uint32_t, 64> words{};
  for (size_t i = 0; i < block_bytes; ++i) {
    words[i / 4] = words[i / 4] << 8 | static_cast<unsigned char>(block[i]);
  }
  for (size_t i = 16; i < words.size(); ++i) {
    const uint32_t far = words[i - 15];
    const uint32_t near = words[i - 2];
    words[i] = words[i - 16] + (rotr(far, 7) ^ rotr(far, 18) ^ far >> 3) + words[i - 7] +
               (rotr(near, 17) ^ rotr(near, 19) ^ near >> 10);
  }
  const auto& rounds = constants().rounds;
  State mixed = state;
  for (size_t i = 0; i < words.size(); ++i) {
    const auto [a, b, c, d, e, f, g, h] = mixed;
    const uint32_t first =
        h + (rotr(e, 6) ^ rotr(e, 11) ^ rotr(e, 25)) + ((e & f) ^ (~e & g)) + rounds[i] + words[i];
    const uint32_t second =
        (rotr(a, 2) ^ rotr(a, 13) ^ rotr(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
    mixed = {first + second, a, b, c, d + first, e, f, g};
  }
  for (size_t i = 0; i < state.size(); ++i) state[i] += mixed[i];
}

}  // namespace

std::string digest(std::string_view bytes) {
  const size_t whole = bytes.size() / block_bytes * block_bytes;
  std::string tail = std::string(bytes.substr(whole)) + '\x80';
  while (tail.size() % block_bytes != block_bytes - 8) tail += '\0';
  for (int shift = 56; shift >= 0; shift -= 8) tail += static_cast<char>(bytes.size() * 8 >> shift);

  State state = constants().initial;
  for (size_t at = 0; at < whole; at += block_bytes) absorb(state, &bytes[at]);
  for (size_t at = 0; at < tail.size(); at += block_bytes) absorb(state, &tail[at]);
  return join(state, "", [](uint32_t word) { return text("{:08x}", word); });
}

}  // namespace pavo::runtime
