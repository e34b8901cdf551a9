// A kernel file and the files that its kernels import from.
//
// An import is followed only if a kernel, or something that a kernel uses, mentions its name, so
// `import torch` costs nothing.
#pragma once

#include <deque>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "syntax/tree.h"

namespace pavo::front {

struct KernelFile {
  KernelFile(std::string path, std::string text);
  KernelFile(const KernelFile&) = delete;

  syntax::File tree;
  /// By the name that the import gave. A module that was not found is not listed.
  std::map<std::string, const KernelFile*> imports;
  std::map<std::string, Finding> unreadable_imports;

  /// In the file's order. Those of `from module import *` are under "*".
  std::span<const syntax::Binding* const> bindings_of(const std::string& name) const;
  /// The one binding of a name, or null if there is none. Fails at `use` if there may be several.
  const syntax::Binding* find(const std::string& name, const Span& use) const;
  /// The decorator that is `pv.NAME` or a call of it, or null.
  const syntax::Expression* decorator(const syntax::Binding& function, std::string_view name) const;
  bool is_program(const syntax::Binding& function) const {
    return decorator(function, "program") != nullptr;
  }
  /// The programs too.
  std::vector<const syntax::Binding*> kernels() const;

 private:
  std::map<std::string, std::vector<const syntax::Binding*>> by_name_;
};

class Files {
 public:
  Files(std::string path, std::string text, std::vector<std::string> search_path);
  Files(const Files&) = delete;

  /// The first is the kernel file itself.
  const std::deque<KernelFile>& all() const { return files_; }

 private:
  void follow(KernelFile& file, const syntax::Binding& binding, std::set<std::string>& mentioned);
  void load(KernelFile& importer, const std::string& module);

  std::vector<std::string> search_path_;
  std::deque<KernelFile> files_;
  std::map<std::string, const KernelFile*> by_real_path_;
  size_t imported_bytes_ = 0;
};

/// Whether `module` holds the language's own names.
bool is_pavo(const std::string& module);
/// `package.name`, where the package may be only the dots of a relative import.
std::string submodule(const std::string& package, const std::string& name);

/// Throws a `usage` UserError.
std::string read_text(const std::string& path);

}  // namespace pavo::front
