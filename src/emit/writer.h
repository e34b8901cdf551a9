// The text of a device function's body, and the C++ variables that stand for registers.
//
// Variables are numbered in order of first use, so neither ghosts nor any name from the kernel's
// source can change the text. Elements narrower than 32 bits share an `unsigned` with their
// neighbours in the register array, which is how the tensor cores and vector accesses want them.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>

#include "ir/thread.h"

namespace pavo::emit {

using thread::Reg;
using thread::Regs;
using RegSpan = std::span<const Reg>;

/// Whether elements of this type share words.
bool is_packed(DType dtype);
/// The C++ type of a variable. A packed element is its bits, in an `unsigned`.
const char* type_name(DType dtype);
/// The same, or a narrower type if `count` elements fill less than a word in memory.
const char* stored_type_name(DType dtype, size_t count);

class Writer {
 public:
  explicit Writer(const thread::Program& program) : program_(program) {}

  DType dtype(Reg reg) const { return program_.registers[reg].dtype; }
  std::optional<int64_t> literal(Reg reg) const { return program_.registers[reg].literal; }

  std::string element(Reg reg);
  /// The machine words that hold consecutive elements: packed ones together, others one each.
  std::vector<std::string> words(RegSpan regs);
  /// The variables that hold these registers, each once. Literals have none.
  std::vector<std::pair<std::string, DType>> variables(RegSpan regs);

  void set_elements(RegSpan results, const std::function<std::string(size_t)>& value);
  /// The inverse of `words`. Each word is used several times if the results do not fill variables.
  void set_words(RegSpan results, const std::vector<std::string>& words);
  void move(RegSpan results, RegSpan sources);

  /// Declares a variable for use within the current braces.
  std::string temporary(DType dtype, const std::string& value = {});
  void line(const std::string& code);
  /// Writes `head {`, the body, and `}`.
  void braces(const std::string& head, const std::function<void()>& body);
  /// Written before each line from now on.
  void set_directive(std::string directive) { directive_ = std::move(directive); }

  /// The declarations, then the statements.
  std::string finish() const;

 private:
  size_t per_word(Reg reg) const;
  size_t position(Reg reg) const;
  /// How many of `regs`, from the first on, make up one whole variable; 0 if they do not.
  size_t whole_variable(RegSpan regs) const;
  const std::string& variable(Reg reg);
  std::string pack(RegSpan regs);

  const thread::Program& program_;
  std::map<Reg, std::string> names_;  ///< By the first register of each variable.
  std::map<std::string, std::vector<std::string>> declarations_;
  std::string statements_;
  std::string directive_;
  int depth_ = 1;
  int temporaries_ = 0;
};

}  // namespace pavo::emit
