// What each expression of a kernel turned out to be, for tools that edit its source.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/tile.h"

namespace pavo::front {

struct Fact {
  enum class Kind : uint8_t {
    Other,
    None,
    Number,  ///< A scalar or a tile, known at compile time or not.
    View,
    Gather,
    PavoName,  ///< A function of `pavo`.
  };
  Kind kind = Kind::Other;
  DType dtype = DType::Index;
  tile::Shape shape;  ///< An extent that is not constant is 0.
  /// Of a number that is known at compile time, if it was the same wherever it was read.
  std::optional<double> constant;
  std::string name;  ///< Of the function.

  // Of a view or a gather.
  tile::Memory memory;
  std::vector<int> axes;  ///< The axis of the memory that each of the view's runs along.
  /// For each of those: its extent, if it spans all of the memory's.
  std::vector<std::optional<Expr>> whole_extents;
  /// Of an integer that depends only on dims and parameters.
  std::optional<Expr> integer;

  bool is_tile() const { return kind == Kind::Number && !shape.empty(); }
};

class Facts {
 public:
  /// `source` is the expression's own text, in the module's file.
  void record(std::string_view source, Fact fact);
  /// Null for an expression that was never read.
  const Fact* find(std::string_view source) const;

 private:
  std::map<std::pair<const char*, size_t>, Fact> facts_;
};

class Builder;
class Object;
Fact fact_about(const Builder& builder, const Object& object);

}  // namespace pavo::front
