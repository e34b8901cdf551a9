// Writes a group's steps as statements of the kernel language, on the tiles of one frame.
//
// The variable of a tiled axis holds a vector of indices, which may pass the axis's end. Each use
// gives it its place in the frame, as in `i0[:, None]`, and each access masks it.
#pragma once

#include <map>

#include "graph/tiling.h"

namespace pavo::graph {

/// The lines of a kernel.
class Lines {
 public:
  void add(const std::string& line) { text_ += std::string(4 * depth_, ' ') + line + "\n"; }
  /// Adds a line that ends in a colon, and indents what follows.
  void open(const std::string& line);
  void close(int blocks) { depth_ -= blocks; }
  /// Assigns a new variable, and returns its name.
  std::string define(const std::string& value);
  const std::string& text() const { return text_; }

 private:
  std::string text_;
  int depth_ = 0;
  int variables_ = 0;
};

class Scope {
 public:
  /// Loads of 16-bit floats become f32 if `widens`. `reduced` is the reduction's result.
  Scope(const Computation& group, Frame frame, Lines& lines, bool widens, std::string reduced = "");

  /// Adds the statements that a step needs, and returns an expression for it.
  std::string value(int step);
  /// The same, with `fill` wherever `axis` is past its end.
  std::string value_or(int step, const TiledAxis& axis, double fill);
  void store(const std::string& value);

 private:
  std::string spell(int number);
  std::string load(const Step& step);
  std::string choice(int number);
  std::string operand(int step, bool needs_brackets);
  bool is_tile(const Exprs& exprs) const;
  /// `guard`, and that no variable in it or in `index` is past its end.
  std::string mask(Exprs index, const Expr& guard);
  std::string integer(const Expr& expr);
  std::string condition(const Expr& expr);

  const Computation& group_;
  Frame frame_;
  Lines& lines_;
  bool widens_;
  std::string reduced_;
  std::map<int, std::string> known_;
};

}  // namespace pavo::graph
