#include "emit/cuda/assembly.h"

#include "base/finding.h"
#include "base/text.h"

namespace pavo::cuda {

char constraint(DType dtype) { return dtype == DType::F32 ? 'f' : dtype == DType::I64 ? 'l' : 'r'; }

std::string Assembly::output(char constraint, const std::string& variable, bool also_read) {
  expect(inputs_.empty(), "outputs come before inputs");
  outputs_.push_back(text("\"{}{}\"({})", also_read ? '+' : '=', constraint, variable));
  return text("%{}", outputs_.size() - 1);
}

std::string Assembly::input(char constraint, const std::string& value) {
  inputs_.push_back(text("\"{}\"({})", constraint, value));
  return text("%{}", outputs_.size() + inputs_.size() - 1);
}

std::string Assembly::statement(const std::string& code) const {
  return text("asm volatile(\"{}\" : {} : {} : \"memory\");", code, join(outputs_), join(inputs_));
}

std::string Assembly::register_statement(const std::string& code) const {
  return text("asm volatile(\"{}\" : {} : {});", code, join(outputs_), join(inputs_));
}

}  // namespace pavo::cuda
