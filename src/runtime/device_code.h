// A compiled kernel.
#pragma once

#include <string>
#include <vector>

namespace pavo::runtime {

struct DeviceCode {
  std::string assembly;  ///< PTX, or AMD's.
  std::string binary;    ///< A cubin or a code object.
  /// What the assembler said that costs speed: spills and serialised wgmma.
  std::vector<std::string> warnings;
};

}  // namespace pavo::runtime
