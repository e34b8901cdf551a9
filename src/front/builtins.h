// The functions and constants that a kernel can use, as tables.
//
// A row's signature lists its parameters: `name=` is optional, `*name` and `**name` take the rest,
// and those after `*name` or a bare `*` must be named. `&name` is a place, so `t[i]` is not read,
// and `?name` is evaluated as a contract.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "front/interpreter.h"

namespace pavo::front {

/// What a builtin is reached through: a module, no prefix at all, or a value as its method.
enum class Owner : uint8_t {
  Pavo,
  Math,
  Python,
  Number,
  View,
  Pipe,
  Mbarrier,
  NamedBarrier,
  Sequences
};
enum class Passing : uint8_t { Value, Place, Claim };

class Call;
struct Builtin {
  Owner owner = Owner::Pavo;
  std::string_view name;
  std::string_view signature;
  Object (*run)(const Call& call) = nullptr;
};

std::span<const Builtin> python_builtins();
std::span<const Builtin> tile_builtins();
std::span<const Builtin> hardware_builtins();
std::span<const Builtin> barrier_builtins();
std::span<const Builtin> contract_builtins();
std::span<const Builtin> offsets_builtins();
std::span<const Builtin> program_builtins();

std::optional<Object> find_builtin(Owner owner, std::string_view name);
std::vector<std::string> builtin_names(Owner owner);
std::vector<std::string> parameter_names(const Builtin& builtin);
/// How the argument with this name, or else at this position, is evaluated.
Passing passing_of(const Builtin& builtin, std::string_view name, size_t position);

/// A call of a builtin, with its arguments matched to the signature. None counts as not given.
class Call {
 public:
  Call(Interpreter& interpreter, Builder& builder, const BuiltinFunction& function,
       const Arguments& arguments, const syntax::Expression& syntax);

  Interpreter& interpreter;
  Builder& builder;
  const syntax::Expression& syntax;
  Object self;
  Objects rest;        ///< What `*name` took.
  Arguments keywords;  ///< What `**name` took.

  Object operator[](std::string_view name) const;
  bool has(std::string_view name) const { return !(*this)[name].is_none(); }
  /// Fails at the argument, or at the call if it was not given.
  [[noreturn]] void fail(std::string_view name, std::string message, std::string hint,
                         FindingKind kind = FindingKind::Type) const;

  /// A compile-time integer that is at least `least`.
  int constant(std::string_view name, int least, int otherwise = 0) const;
  bool flag(std::string_view name) const;
  std::string string(std::string_view name, const std::string& otherwise = {}) const;
  DType dtype(std::string_view name, DType otherwise = DType::F32) const;
  /// The items of a tuple; any other value is its own one item.
  Objects items(std::string_view name) const;
  Shape shape(std::string_view name) const;

  /// For what lasts as long as the block: fails inside a role, a loop or a run-time branch.
  void require_block_scope(std::string_view what) const;

 private:
  void match(const Builtin& builtin, const Arguments& arguments);
  [[noreturn]] void fail_kind(std::string_view name, std::string_view expected,
                              std::string hint) const;

  Arguments named_;
};

}  // namespace pavo::front
