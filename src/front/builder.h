// The kernel under construction, and the place in the source that is being read.
//
// Regions are filled before the operation that owns them exists, so operations are numbered in no
// useful order and know no parents until `renumber` has run.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/finding.h"
#include "base/text.h"
#include "front/facts.h"
#include "front/interface.h"
#include "front/object.h"

namespace pavo::front {

/// Gives a variable a value until the end of the scope.
template <typename Value>
class Override {
 public:
  Override(Value& variable, std::type_identity_t<Value> value)
      : variable_(variable), saved_(std::exchange(variable, std::move(value))) {}
  Override(const Override&) = delete;
  ~Override() { variable_ = std::move(saved_); }

 private:
  Value& variable_;
  Value saved_;
};

/// Thrown by a `pv.handles` that is false at compile time.
struct Declined {};

/// Only Device code may emit operations.
enum class Mode : uint8_t { Module, Device, Contract };
enum class Construct : uint8_t { Grid, Role, Loop, Branch };

/// A program is read once for each of its launches, and the bodies of the others are skipped.
struct ProgramReading {
  int wanted = 0;  ///< The number of the launch that becomes the kernel.
  int passed = 0;  ///< How many have ended.
  bool in_launch = false;
  std::string builtin;  ///< The builtin whose own source is being read, if any.
  /// The scratch tensors that still take the name of the next variable that is bound to them.
  std::set<int> nameless;

  // Of the wanted launch.
  LaunchBlock launch;
  std::string launch_builtin;
  size_t operations = 0;  ///< In the kernel's body, when it ended.
};

class Builder {
 public:
  tile::Kernel kernel;
  Span span;
  Mode mode = Mode::Module;
  std::vector<Construct> enclosing;
  /// Empty in a kernel.
  std::optional<ProgramReading> program;
  /// Of the grid, once it has been entered.
  std::optional<Shape> cluster;
  /// Every dim that has been declared, and where.
  std::vector<std::pair<Expr, Span>> declared_dims;
  /// Every generic that has been declared, and the values that this instance gives them.
  std::vector<Generic> generics;
  Constants generic_values;
  /// Only the parameter list is read, and a generic without a value takes its first.
  bool probing = false;
  /// The value of each integer or bool parameter.
  ExprMap<ValueId> scalars;
  /// The Requires that guard a narrowing, and go if their value turns out to be data.
  std::set<tile::OpId> narrowings;
  /// The assertion whose predicate is being read, if any.
  tile::AssertTags* assertion = nullptr;

  /// Where to note what each expression is, if anyone asks.
  Facts* facts = nullptr;

  /// Errors that stand only if the loops around them are not read again with wider types.
  std::vector<Finding> doubts;

  bool in_loop() const;
  [[noreturn]] void fail(std::string message, std::string hint,
                         FindingKind kind = FindingKind::Type) const;

  DType dtype(ValueId value) const { return kernel.value(value).dtype; }
  Shape shape(ValueId value) const { return kernel.value(value).shape; }
  /// Such as "a tile f32[64, 32]" or "the integer 3".
  std::string describe(const Object& object) const;

  ValueId new_value(DType dtype, Shape shape);
  tile::OpId emit(tile::Action action, tile::Values results = {},
                  std::vector<tile::Region> regions = {});
  ValueId emit_value(tile::Action action, DType dtype, Shape shape);
  /// Runs `fill` with new operations going to the end of `region`.
  void within(tile::Region& region, Construct construct, const std::function<void()>& fill);
  /// Moves a region's operations to the current place.
  void splice(const tile::Region& region);

  struct Checkpoint {
    size_t ops = 0;
    size_t values = 0;
    size_t buffers = 0;
    size_t placed = 0;
    size_t doubts = 0;
  };
  Checkpoint checkpoint() const;
  /// Forgets everything that was made since the checkpoint, which was taken in this region.
  void roll_back(const Checkpoint& checkpoint);

  /// An Index scalar.
  ValueId index_value(const Expr& expr);
  /// A Bool scalar: whether `expr` is not 0.
  ValueId bool_value(const Expr& expr);
  /// Fails in a program outside its launches, where `what` cannot be.
  void require_launch(std::string_view what) const;
  /// Fails if `expr` uses a dim that no launch could give a value.
  void check_dims(const Expr& expr) const;

  /// A variable for a contract, named after `name` but unlike every other.
  Expr bound_variable(const std::string& name);
  FieldId field(const std::string& name);

 private:
  ValueId translate(const Expr& expr, ExprMap<ValueId>& done);
  ValueId translate_sum(const Expr& expr, ExprMap<ValueId>& done);
  ValueId translate_condition(const Expr& expr, ExprMap<ValueId>& done);
  ValueId scalar_map(Function function, tile::Values operands, DType dtype);

  tile::Region* region_ = &kernel.body;
  std::map<std::string, int> bound_names_;
};

/// "(64, 32)".
std::string spell(const Shape& shape);

}  // namespace pavo::front
