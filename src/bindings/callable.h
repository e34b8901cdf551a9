// A kernel as a Python callable: binds the arguments, and launches without the GIL.
#pragma once

#include <nanobind/nanobind.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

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

 private:
  /// The kernel for one set of constants.
  struct Specialization {
    explicit Specialization(std::shared_ptr<const pipeline::Source> source);

    pipeline::Kernel kernel;
    /// The tensors and scalars in the order of the source, and their interned names.
    std::vector<Parameter> parameters;
    std::vector<nanobind::object> names;
  };

  Specialization& specialize(nanobind::handle keywords);
  std::vector<nanobind::handle> bind(const Specialization& chosen, nanobind::handle positional,
                                     nanobind::handle keywords) const;

  std::string name_;
  std::optional<front::Module> module_;
  std::optional<Finding> fault_;
  std::vector<nanobind::object> constant_names_;
  /// By the value given for each constant, if any.
  std::map<std::vector<std::optional<int64_t>>, Specialization> specializations_;
};

}  // namespace pavo::bindings
