// A kernel as a Python callable: binds the arguments, and launches without the GIL.
#pragma once

#include <nanobind/nanobind.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "bindings/tensors.h"
#include "pipeline/dispatch.h"
#include "pipeline/kernel.h"

namespace pavo::bindings {

class Callable {
 public:
  /// Parses at once, so that later edits of the files change nothing. A fault in the source is
  /// raised by each call, and not by the import.
  Callable(std::string path, std::string text, std::string name,
           const std::vector<std::string>& search_path);

  Callable(const Callable&) = delete;
  Callable& operator=(const Callable&) = delete;

  /// Takes a tuple, and a dict or null. Returns the outputs that it allocated: None, one tensor or
  /// a tuple.
  nanobind::object call(nanobind::handle positional, nanobind::handle keywords);

  /// See `bindings/description.h`.
  nanobind::dict describe(const front::Constants& constants) const;

 private:
  /// An instance, and the value given for each constant, if any.
  using Key = std::pair<size_t, std::vector<std::optional<int64_t>>>;

  struct Specialization {
    /// Each call in progress shares it.
    std::shared_ptr<pipeline::Kernel> kernel;
    int fork_depth = 0;  ///< Of the process that last called it.
  };

  /// One value for each tensor and scalar, null if it is left out. Fills in the key's constants.
  std::vector<nanobind::handle> bind(nanobind::handle positional, nanobind::handle keywords,
                                     Key& key) const;
  std::vector<pipeline::Actual> read_tensors(const std::vector<nanobind::handle>& values,
                                             TensorReader& reader) const;
  std::shared_ptr<pipeline::Kernel> specialize(const Key& key);

  std::string name_;
  std::optional<front::Module> module_;
  std::optional<Finding> fault_;
  front::Interface interface_;
  std::optional<pipeline::Dispatcher> dispatcher_;
  /// Interned: the tensors and scalars in the order of the source, and the constants.
  std::vector<nanobind::object> names_;
  std::vector<nanobind::object> constant_names_;
  /// How each tensor is read before its instance is known.
  std::vector<std::optional<TensorParameter>> readings_;
  std::map<Key, Specialization> kernels_;
};

}  // namespace pavo::bindings
