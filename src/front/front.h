// Kernel source to tile IR. The source is parsed and never executed.
//
// Everything here throws UserError, with a span and a hint, for a fault in the source.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "ir/tile.h"

namespace pavo::front {

/// Values for `pv.Const` parameters; the others keep their defaults.
using Constants = std::map<std::string, int64_t>;

/// A kernel file, with the kernel files that it takes helpers and constants from.
class Module {
 public:
  /// Imports are looked for beside `path`, then in `search_path`.
  static Module from_file(const std::string& path,
                          const std::vector<std::string>& search_path = {});
  static Module from_text(std::string path, std::string text,
                          const std::vector<std::string>& search_path = {});

  /// The `@pv.kernel` functions, in order.
  std::vector<std::string> kernel_names() const;
  /// The names of a kernel's `pv.Const` parameters.
  std::vector<std::string> constant_names(const std::string& kernel) const;
  /// This file, then every file that its kernels can read from.
  std::vector<std::shared_ptr<const SourceFile>> sources() const;

  tile::Kernel build(const std::string& kernel, const Constants& constants = {}) const;

 private:
  struct State;
  explicit Module(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  std::shared_ptr<const State> state_;
};

}  // namespace pavo::front
