// The two files of `pavo export`.
#pragma once

#include <string>

#include "ir/contract.h"

namespace pavo::cli {

/// A relocatable ELF file, which defines the symbol `entry`.
std::string exported_object(const std::string& entry, const std::string& encoded_bundle);
/// Defines `function`, which calls `entry`. `title` says which kernel and instance it is.
std::string exported_header(const std::string& function, const std::string& entry,
                            const Contract& contract, const std::string& title);

}  // namespace pavo::cli
