#include "regalloc/opcodes.h"

#include <cctype>
#include <map>
#include <string>

#include "regalloc/scan.h"

namespace pavo::regalloc {
namespace {

/// Each family's name, and the words that mark its opcodes.
constexpr std::pair<std::string_view, std::string_view> families[] = {
    {"set", "mov copy accvgpr"},
    {"empty", "implicit"},
    {"keep", "kill"},
    {"add", "add addc sub subb subrev subbrev neg abs min max min3 max3 med3"},
    {"mul", "mul mad fma fmac fmaak fmamk mac dot2 dot4 dp4a"},
    {"math", "div rem rcp rsq rsqrt sqrt exp ex2 log lg2 sin cos tanh ldexp"},
    {"bit",
     "and or or3 xor not lop3 bfe bfi perm prmt pack shl shr shf lshl lshlrev lshrrev "
     "ashrrev alignbit"},
    {"test", "cmp setp"},
    {"select", "cndmask selp"},
    {"cast", "cvt cvta"},
    {"load", "load read read2 read2st64 ld ldmatrix"},
    {"store", "store write write2 write2st64 st stmatrix cp"},
    {"atom", "atomic atom red"},
    {"matrix", "mfma smfmac mma wgmma"},
    {"lane", "readlane readfirstlane writelane spill restore bpermute permute swizzle shfl vote"},
    {"if", "bra"},
};

}  // namespace

std::string_view unified_opcode(std::string_view opcode) {
  static const auto family_of = [] {
    std::map<std::string_view, std::string_view> table;
    for (const auto& [family, marks] : families) {
      for (const std::string_view mark : words_of(marks)) table[mark] = family;
    }
    return table;
  }();
  std::string lower(opcode);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(letter));
  for (const std::string_view word : words_of(lower, "._")) {
    if (const auto found = family_of.find(word); found != family_of.end()) return found->second;
  }
  return "op";
}

}  // namespace pavo::regalloc
