// A kernel that is being rewritten: its syntax, which may be edited, and what the front end knows.
#pragma once

#include <optional>
#include <stdexcept>
#include <string>

#include "front/facts.h"
#include "front/front.h"
#include "rewrite/syntax.h"
#include "target/target.h"

namespace pavo::rewriting {

using front::Fact;

/// The kernel does not have the form that a rewrite works on. `what()` says what it lacks.
class NotApplicable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Throws NotApplicable unless the condition holds.
void need(bool condition, const char* otherwise);

/// Which kernel of which file. The file's text comes apart, since each rewrite makes a new one.
struct Subject {
  std::string path;
  std::string kernel;
  front::Constants given;  ///< The generics, and the constants that may not change.
  const Target* target = &default_target();
  /// The tensors whose rows, at the shape that matters, are not whole 16-byte units.
  Names unaligned;
};

class Draft {
 public:
  /// Throws a UserError if the kernel cannot be built.
  Draft(Subject subject, std::string source);

  /// The kernel's definition.
  Statement kernel;

  /// The file, with `kernel` as it now is.
  std::string source() const;
  /// Reads `source()` again, so that the facts are those of the edited kernel. No reference into
  /// `kernel` survives.
  void reread();
  /// Rereads, and says whether the result fits the target.
  bool fits();

  const Subject& subject() const { return subject_; }
  const Target& target() const { return *subject_.target; }
  const front::Module& module() const { return module_; }
  const tile::Kernel& built() const { return built_; }

  /// Of kind Other for an expression that was made since the last reading, or is never evaluated.
  const Fact& fact(const Expression& expression) const;
  bool was_evaluated(const Expression& expression) const {
    return facts_.find(expression.source) != nullptr;
  }
  std::optional<int64_t> integer(const Expression& expression) const;
  /// Whether TMA and `pv.copy_async` can reach the tensor that this is a part of.
  bool is_aligned(const Expression& place) const;
  /// What a variable is, if a single assignment gives it its only value.
  const Expression* definition(const std::string& name) const;
  /// The expression itself or, for such a variable, its definition's own resolution.
  const Expression& resolved(const Expression& expression) const;
  /// The names that it reads, and all that their values depend on in turn.
  Names sources_of(const Expression& expression) const;

  /// The `for` over `pv.grid`.
  Statement& grid();
  /// `base`, or that with a number, so that it is no name in the file and none given out before.
  std::string fresh(const std::string& base);
  /// Adds statements just above the grid loop. No reference into `kernel.body` survives.
  void declare(Block statements);
  /// Adds top-level text just above the kernel.
  void put_above(const std::string& lines) { before_ += lines; }
  /// Gives a `pv.Const` parameter this default, adding the parameter if need be.
  void set_constant(const std::string& name, int64_t value);
  /// The call of `pv.kernel`.
  Expression& decorator();

 private:
  void read(std::string source);
  void spell_pavo_as_pv();

  Subject subject_;
  front::Module module_;
  front::Facts facts_;
  tile::Kernel built_;
  std::string before_;  ///< The file's text on each side of the kernel.
  std::string after_;
  Names taken_;
};

/// The top-level statement that defines this function, with its comments attached.
Statement function_named(const front::Module& module, const std::string& name);

}  // namespace pavo::rewriting
