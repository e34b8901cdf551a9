// The top level of a Python file, as the list of the names that it binds.
//
// Imports, assignments and functions are parsed. Everything else is host code, which is only
// scanned for the names that it might bind, so that a kernel never uses a stale value for one.
#pragma once

#include <string>

#include "syntax/tree.h"

namespace pavo::syntax {

/// Throws a `syntax` UserError if the text is plainly not Python.
File read_file(std::string path, std::string text);

struct Module {
  std::shared_ptr<const SourceFile> source;
  Block body;
};

/// All of a file, in the whole grammar of Python 3.13. It takes some programs that Python refuses,
/// such as one with a `break` outside a loop. Throws a `syntax` UserError.
Module parse_module(std::string path, std::string text);

}  // namespace pavo::syntax
