// A Python file in static single assignment form.
//
// A function is one list of instructions, and an instruction's position names its value. `Block`
// starts a basic block. Only a loop's header has a predecessor that comes later. There are no
// branches: each arm starts with an `Assume` of the condition, and an arm that leaves ends in
// `Stop`.
//
//     if name not in KNOWN:    3 Compare(name, KNOWN)
//         name = "guest"       4 Block(0)  5 Assume(3, true)  6 Text "guest"
//     greet(name)              7 Block(0)  8 Assume(3, false)
//                              9 Block(4, 7)  10 Phi(6, name)  11 Call(greet, 10)
#pragma once

#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "syntax/tree.h"

namespace pavo::reward::ssa {

/// Each comment lists the operands.
enum class Op : uint8_t {
  Block,      ///< The Blocks that lead here.
  Phi,        ///< A value for each of those.
  Assume,     ///< A value whose truth is `number` from here on.
  Stop,       ///< Control goes no further.
  Exhausted,  ///< A loop's iterable, its Element, and the Block that ends its every round.
  Final,      ///< A loop's iterable, and a variable before any round and after one.
  Undefined,
  Unknown,
  Literal,       ///< `text` spells None, a bool or a number.
  Text,          ///< `text` is a string or bytes.
  External,      ///< `text` is a built-in or an import, in full.
  Parameter,     ///< `number` is its position.
  Copy,          ///< The value that the variable `text` gets.
  Load,          ///< Of the variable `text` of the enclosing function `number`.
  Store,         ///< What that variable is now.
  Share,         ///< What it may be, where several functions assign it.
  Attribute,     ///< The object. `text` is the attribute.
  Inherited,     ///< The attribute `text` of `super()`.
  Item,          ///< The container, the key.
  Slice,         ///< The sequence.
  Element,       ///< The iterable.
  SetAttribute,  ///< The object, the value.
  SetItem,       ///< The container, the key, the value.
  Delete,        ///< The container, the key.
  Sequence,      ///< The items. `number` of the first ones have a known position.
  Dictionary,
  Append,   ///< A new Sequence, and an item.
  Spread,   ///< A new Dictionary, and a mapping.
  Compose,  ///< The parts of an f-string.
  Binary,   ///< Left, right. `number` is a `syntax::Operator`, and `text` is "=" for `+=`.
  Compare,  ///< The same.
  Not,
  /// The callee, then the arguments, whose `labels` are keywords, "*", "**" or empty. `number` is 1
  /// if it is awaited.
  Call,
  Decorate,  ///< The decorator, the function.
  Closure,   ///< The defaults of the function `number`, with the parameters' names as `labels`.
  Class,     ///< The bases. `labels` are its annotated fields.
  Return,    ///< What the caller gets, or one of the things that it is yielded.
};

struct Instruction {
  Op op = Op::Unknown;
  std::vector<int> operands;
  std::string text;
  int number = 0;
  std::vector<std::string> labels;
  int line = 0;
};

struct Function {
  std::string name;
  int line = 0;
  std::vector<syntax::Parameter> parameters;
  std::vector<std::string> decorators;  ///< As they are written.
  std::set<std::string> mentions;       ///< Every name and attribute in its body.
  bool is_nested = false;
  bool is_async = false;
  bool is_generator = false;
  bool has_loop = false;
  bool is_route = false;  ///< The analysis sets it, by its rules.
  /// The last one is the result.
  std::vector<Instruction> code;
};

/// The file needs more work than any candidate is given, so nothing is known of it.
struct TooComplex : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Whether a format, such as ".2f", is one that only a number can have.
inline bool is_number_format(std::string_view format) {
  return !format.empty() &&
         std::string_view("bdeEfFgGinoxX%").find(format.back()) != std::string_view::npos;
}

/// The first function is the top level. Throws TooComplex.
std::vector<Function> convert(const syntax::Block& body);

}  // namespace pavo::reward::ssa
