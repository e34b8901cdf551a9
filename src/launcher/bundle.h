// All that an exported kernel or program needs in order to guard and queue its launches.
//
// It is stored in the same object file as the code that reads it, so its format has no version.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/launch.h"
#include "runtime/device_code.h"

namespace pavo::launcher {

struct Bundle {
  struct Variant {
    Launch launch;
    runtime::DeviceCode code;
  };
  struct Kernel {
    std::string entry;
    Contract contract;
    std::vector<Variant> variants;  ///< In the order in which they are tried.
  };

  std::string target;
  /// What a caller sees of a program. Empty for a kernel.
  std::optional<Contract> program;
  /// A program's launches; or a kernel, and then its fallback if it has one.
  std::vector<Kernel> kernels;

  const Contract& contract() const { return program ? *program : kernels.back().contract; }
};

/// Of a contract, this keeps only what a launch checks.
std::string encode(const Bundle& bundle);
Bundle decode(std::string_view bytes);

}  // namespace pavo::launcher
