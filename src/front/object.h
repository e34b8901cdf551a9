// What a Python expression stands for while a kernel is being read.
//
// Only a Tile exists at run time. Everything else is known to the compiler and leaves no trace in
// the IR until it is used: `pv.cdiv(M, 64)` is an Integer over the dim M, and `a[i]` is a View.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <typeinfo>
#include <vector>

#include "ir/tile.h"

namespace pavo::syntax {
struct Expression;
struct Parameter;
struct Statement;
}  // namespace pavo::syntax

namespace pavo::front {

using tile::absent;
using tile::Shape;
using tile::ValueId;

/// An immutable, shared value of any type below. Their `noun`s are for messages.
class Object {
 public:
  /// None.
  Object() = default;
  template <typename Kind, typename = decltype(Kind::noun)>
  Object(Kind value) : type_(&typeid(Kind)), noun_(Kind::noun) {
    if constexpr (requires { value.items; }) {
      for (const Object& item : value.items) count(item);
    }
    if constexpr (requires { value.defaults; }) {
      for (const auto& entry : value.defaults) count(entry.second);
    }
    data_ = std::make_shared<const Kind>(std::move(value));
  }

  template <typename Kind>
  const Kind* as() const {
    return *type_ == typeid(Kind) ? static_cast<const Kind*>(data_.get()) : nullptr;
  }
  bool is_none() const { return data_ == nullptr; }
  /// Python's `is`.
  bool is(const Object& other) const { return data_ == other.data_; }
  const char* kind_noun() const { return noun_; }
  /// How many values it holds at all levels, each as often as it occurs, and in how many levels.
  int64_t held() const { return held_; }
  int depth() const { return depth_; }

 private:
  void count(const Object& inner) {
    held_ = static_cast<int32_t>(std::min<int64_t>(held() + inner.held() + 1, INT32_MAX));
    depth_ = std::max(depth_, inner.depth_ + 1);
  }

  std::shared_ptr<const void> data_;
  const std::type_info* type_ = &typeid(void);
  const char* noun_ = "None";
  int32_t held_ = 0;
  int32_t depth_ = 0;
};

using Objects = std::vector<Object>;

// Numbers.

/// An integer or a bool over the dims, the scalar parameters and a contract's bound variables. If
/// the expression is a constant, this is a Python literal.
struct Integer {
  static constexpr const char* noun = "an integer";
  Expr value;
  bool is_bool = false;
};
struct Real {
  static constexpr const char* noun = "a float";
  double value = 0;
};
struct Tile {
  static constexpr const char* noun = "a tile";
  ValueId id = absent;
};

inline Object boolean(bool value) { return Integer{Expr::truth(value), true}; }

/// The value of an integer or bool that is known at compile time.
inline std::optional<int64_t> literal(const Object& object) {
  const auto* integer = object.as<Integer>();
  if (integer == nullptr || !integer->value.is_constant()) return std::nullopt;
  return integer->value.value();
}

/// The value of any number that is known at compile time.
inline std::optional<double> literal_real(const Object& object) {
  if (const auto* real = object.as<Real>()) return real->value;
  if (const std::optional<int64_t> value = literal(object)) return static_cast<double>(*value);
  return std::nullopt;
}

// The rest of Python.

struct String {
  static constexpr const char* noun = "a string";
  std::string value;
};
struct Tuple {
  static constexpr int64_t most_values = 65536;
  static constexpr const char* noun = "a tuple";
  Objects items;
};
struct Ellipsis {
  static constexpr const char* noun = "`...`";
};
struct Slice {
  static constexpr const char* noun = "a slice";
  Object start;
  Object stop;
};
struct Range {
  static constexpr const char* noun = "a range";
  Object start;
  Object stop;
  Object step;
};

struct Scope;
struct Closure {
  static constexpr const char* noun = "a function";
  std::string name;
  const std::vector<syntax::Parameter>* parameters = nullptr;
  std::map<std::string, Object> defaults;
  const std::vector<syntax::Statement>* body = nullptr;
  const syntax::Expression* result = nullptr;  ///< A lambda's body.
  Scope* scope = nullptr;
};

struct Builtin;
struct BuiltinFunction {
  static constexpr const char* noun = "a function";
  const Builtin* builtin = nullptr;
  Object self;  ///< Of a method.
};

struct KernelFile;
struct Namespace {
  static constexpr const char* noun = "a module";
  const KernelFile* importer = nullptr;
  std::string name;
};

/// What a variable holds where it has no one value. Using it is the error given here.
struct Unusable {
  static constexpr const char* noun = "no value";
  std::string message;
  std::string hint;
};

// Pavo's own.

struct ElementType {
  static constexpr const char* noun = "a dtype";
  DType dtype = DType::F32;
};
/// `pv.In`, `pv.Out`, `pv.InOut`, or `pv.Const` if there is no access, with any `[items]`.
struct Annotation {
  static constexpr const char* noun = "a parameter's type";
  std::optional<Access> access;
  Objects items;
  bool optional = false;  ///< `| None` follows.
};

/// A rectangular part of a memory.
struct View {
  static constexpr const char* noun = "a view";
  struct Axis {
    int along = 0;  ///< An axis of the memory.
    Expr extent;
    bool whole = true;  ///< It spans all of that axis, and no more.
    /// Of a slice whose length only the device knows. `extent` is then that of the axis before.
    Object length;
  };
  /// Elements exist only where low <= the memory's coordinate on `along` < high.
  struct Clip {
    int along = 0;
    Object low;  ///< None if it cannot be crossed.
    Object high;
    bool at_tensor_edge = true;
  };
  tile::Memory memory;
  Objects origin;  ///< A scalar for each axis of the memory.
  std::vector<Axis> axes;
  std::vector<Clip> clips;
};
/// A view with an index for each of its axes. Bounds are checked on use, when the mask is known.
struct Gather {
  static constexpr const char* noun = "a gather";
  View view;
  Objects indices;
  Shape shape;
};

struct Pipe {
  static constexpr const char* noun = "a pipe";
  int index = 0;
  std::map<std::string, int> buffers;
};
struct Slot {
  static constexpr const char* noun = "a pipe's slot";
  Pipe pipe;
  ValueId value = absent;
};
struct Barriers {
  static constexpr const char* noun = "an array of barriers";
  int array = 0;
};
struct Barrier {
  static constexpr const char* noun = "a barrier";
  tile::BarrierRef reference;
};
struct Sequences {
  static constexpr const char* noun = "the result of pv.offsets";
  Offsets offsets;
};
struct Groups {
  static constexpr const char* noun = "the result of pv.group_by";
  std::map<std::string, Object> members;
};

struct LaunchBlock {
  static constexpr const char* noun = "a launch";
  std::string name;
  std::optional<int> warps;
};

struct GridItems {
  static constexpr const char* noun = "a grid";
  tile::Grid grid;
};
struct RoleBlock {
  static constexpr const char* noun = "a role";
  tile::Role role;
};

// Contracts.

/// `pv.Tag(...)`, `pv.garbage`, or a choice among those and constants.
struct Tags {
  static constexpr const char* noun = "a tag";
  std::vector<TagCase> cases;
};
/// `[element for binders if condition]` over ranges that are not unrolled.
struct Terms {
  static constexpr const char* noun = "a list of terms";
  std::vector<Binder> binders;
  Expr condition = 1;
  Object element;
};
/// `all(...)`, or several joined by `and`.
struct Claims {
  static constexpr const char* noun = "an `all(...)` over a range";
  std::vector<Requirement> clauses;
};
/// An argument of the predicate of `pv.assert_tags`, whose attributes are its operand's fields.
struct OperandTags {
  static constexpr const char* noun = "an element's tags";
  int operand = 0;
};

}  // namespace pavo::front
