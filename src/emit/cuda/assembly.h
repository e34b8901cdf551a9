// Inline PTX.
#pragma once

#include <string>
#include <vector>

#include "base/dtype.h"

namespace pavo::cuda {

/// The inline-assembly constraint for a variable of this type.
char constraint(DType dtype);

/// One `asm` statement. Add the outputs before the inputs; each call returns its placeholder.
class Assembly {
 public:
  std::string output(char constraint, const std::string& variable, bool also_read = false);
  std::string input(char constraint, const std::string& value);
  /// Volatile, and ordered with other accesses to memory.
  std::string statement(const std::string& code) const;
  /// Volatile, and otherwise touching only its operands.
  std::string register_statement(const std::string& code) const;

 private:
  std::vector<std::string> outputs_;
  std::vector<std::string> inputs_;
};

}  // namespace pavo::cuda
