// Kernel source to tile IR. The source is parsed and never executed.
//
// Everything here throws UserError, with a span and a hint, for a fault in the source.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "front/interface.h"
#include "ir/program.h"
#include "ir/tile.h"

namespace pavo::syntax {
struct File;
}

namespace pavo::front {

class Facts;

/// A kernel file, with the kernel files that it takes helpers and constants from.
class Module {
 public:
  /// Imports are looked for beside `path`, then in the packages around it, then in `search_path`.
  static Module from_file(const std::string& path,
                          const std::vector<std::string>& search_path = {});
  static Module from_text(std::string path, std::string text,
                          const std::vector<std::string>& search_path = {});

  /// The `@pv.kernel` and `@pv.program` functions, in order.
  std::vector<std::string> kernel_names() const;
  bool is_program(const std::string& name) const;
  /// The kernel that this one names as its `fallback`; empty if there is none.
  std::string fallback_of(const std::string& kernel) const;
  /// The syntax of the file itself.
  const syntax::File& tree() const;
  Interface interface(const std::string& kernel) const;
  /// This file, then every file that its kernels can read from.
  std::vector<std::shared_ptr<const SourceFile>> sources() const;

  /// Of the first instance that agrees with `constants`. A `pv.Const` that is not among them keeps
  /// its default. If the kernel's `pv.handles` turns these away, the result is its fallback.
  tile::Kernel build(const std::string& kernel, const Constants& constants = {},
                     Facts* facts = nullptr) const;
  tile::Program build_program(const std::string& name, const Constants& constants = {}) const;
  /// The fallback of what `build` gave for these constants. Throws unless the contracts are equal.
  tile::Kernel build_fallback(const tile::Kernel& kernel, const Constants& constants) const;

 private:
  struct State;
  explicit Module(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  std::shared_ptr<const State> state_;
};

}  // namespace pavo::front
