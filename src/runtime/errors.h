// The errors that the runtime reports: a bad argument, or a machine that lacks something.
#pragma once

#include <string>
#include <utility>

#include "base/finding.h"

namespace pavo::runtime {

/// The driver, NVRTC or the GPU is missing, or refused a request.
class DeviceError : public UserError {
 public:
  explicit DeviceError(std::string message, std::string hint = {})
      : UserError(FindingKind::Usage, {}, std::move(message), std::move(hint)) {}
};

/// Throws a UserError of kind `usage`.
[[noreturn]] inline void refuse(std::string message, std::string hint = {}, Span span = {}) {
  throw UserError(FindingKind::Usage, std::move(span), std::move(message), std::move(hint));
}

}  // namespace pavo::runtime
