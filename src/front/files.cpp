#include "front/files.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>

#include "base/text.h"
#include "syntax/file.h"

namespace pavo::front {
namespace {

namespace fs = std::filesystem;
using syntax::Binding;
using syntax::Expression;

constexpr size_t largest_file = size_t{4} << 20;
constexpr size_t most_imported_files = 1000;
constexpr size_t most_imported_bytes = size_t{16} << 20;

void check_size(const std::string& path, const std::string& contents) {
  if (contents.size() <= largest_file) return;
  throw UserError(FindingKind::Usage, {},
                  text("cannot read `{}`: it is larger than {} MiB, the limit for a kernel file",
                       path, largest_file >> 20),
                  "keep the kernels in a file of their own");
}

bool same_import(const Binding& a, const Binding& b) {
  return a.kind == Binding::Kind::Import && b.kind == Binding::Kind::Import &&
         a.module == b.module && a.member == b.member;
}

/// The bindings of `name` and every `import *`, in the file's order.
std::vector<const Binding*> with_stars(const KernelFile& file, const std::string& name) {
  std::vector<const Binding*> both;
  std::ranges::merge(file.bindings_of(name), file.bindings_of("*"), std::back_inserter(both));
  return both;
}

std::string real_path(const fs::path& path) {
  std::error_code error;
  const fs::path real = fs::weakly_canonical(path, error);
  return error ? path : real;
}

/// Where Python finds `module` if it starts with the name of a package that `folder` is part of.
std::optional<fs::path> package_root(const std::string& module, const fs::path& folder) {
  const std::string package = module.substr(0, module.find('.'));
  std::error_code error;
  for (fs::path at = real_path(folder / "."); at.has_relative_path(); at = at.parent_path()) {
    if (at.filename() == package && fs::exists(at / "__init__.py", error)) return at.parent_path();
  }
  return std::nullopt;
}

std::optional<fs::path> locate(const std::string& module, fs::path beside,
                               const std::vector<std::string>& search_path) {
  const size_t dots = std::min(module.find_first_not_of('.'), module.size());
  for (size_t up = 1; up < dots; ++up) beside /= "..";
  std::vector<fs::path> folders = {beside};
  if (dots == 0) {
    if (const auto root = package_root(module, beside)) folders.push_back(*root);
    folders.insert(folders.end(), search_path.begin(), search_path.end());
  }
  std::string stem = module.substr(dots);
  std::replace(stem.begin(), stem.end(), '.', '/');
  for (const fs::path& folder : folders) {
    for (const fs::path& candidate : {folder / stem / "__init__.py", folder / (stem + ".py")}) {
      std::error_code error;
      if (fs::is_regular_file(candidate, error)) return candidate;
    }
  }
  return std::nullopt;
}

}  // namespace

bool is_pavo(const std::string& module) { return module == "pavo" || module == "pavo.language"; }

std::string submodule(const std::string& package, const std::string& name) {
  return package + (package.ends_with('.') ? "" : ".") + name;
}

std::string read_text(const std::string& path) {
  const auto fail = [&](const std::string& why) {
    throw UserError(FindingKind::Usage, {}, text("cannot read `{}`: {}", path, why),
                    "give the path of a Python file that holds kernels");
  };
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rb"), close);
  if (!file) fail(std::strerror(errno));
  std::string contents;
  std::string block(size_t{1} << 16, '\0');
  while (const size_t count = std::fread(block.data(), 1, block.size(), file.get())) {
    contents.append(block, 0, count);
    check_size(path, contents);
  }
  if (std::ferror(file.get()) != 0) fail(std::strerror(errno));
  return contents;
}

KernelFile::KernelFile(std::string path, std::string text) {
  check_size(path, text);
  tree = syntax::read_file(std::move(path), std::move(text));
  for (const Binding& binding : tree.bindings) {
    std::vector<const Binding*>& list = by_name_[binding.name];
    // Repeating an import changes nothing.
    if (list.empty() || binding.name == "*" || !same_import(*list.back(), binding))
      list.push_back(&binding);
  }
}

std::span<const Binding* const> KernelFile::bindings_of(const std::string& name) const {
  const auto found = by_name_.find(name);
  if (found == by_name_.end()) return {};
  return found->second;
}

const Binding* KernelFile::find(const std::string& name, const Span& use) const {
  const Binding* found = nullptr;
  for (const Binding* candidate : with_stars(*this, name)) {
    const Binding& binding = *candidate;
    const bool may_hide = found != nullptr && !is_pavo(found->module) && !is_pavo(binding.module);
    if (binding.name != name && !may_hide) continue;
    if (found != nullptr && !same_import(*found, binding)) {
      throw UserError(
          Finding{FindingKind::Type,
                  use,
                  text("`{}` may be bound more than once, so its value is not known", name),
                  "rename one of the two, or move the host code into a function",
                  {{found->span, "it is bound here"}, {binding.span, "and here"}}});
    }
    found = &binding;
  }
  return found;
}

const Expression* KernelFile::decorator(const Binding& function, std::string_view name) const {
  if (function.kind != Binding::Kind::Function) return nullptr;
  for (const Expression& decorator : function.statement->decorators) {
    const Expression& path =
        decorator.kind == Expression::Kind::Call ? decorator.children[0] : decorator;
    const bool dotted = path.kind == Expression::Kind::Attribute;
    const std::string& root = dotted ? path.children[0].text : path.text;
    for (const Binding* candidate : with_stars(*this, root)) {
      const Binding& binding = *candidate;
      if (!is_pavo(binding.module)) continue;
      const bool matches = dotted
                               ? binding.name == root && binding.member.empty() && path.text == name
                               : (binding.name == root && binding.member == name) ||
                                     (binding.name == "*" && root == name);
      if (matches) return &decorator;
    }
  }
  return nullptr;
}

std::vector<const Binding*> KernelFile::kernels() const {
  std::vector<const Binding*> list;
  for (const Binding& binding : tree.bindings) {
    if (decorator(binding, "kernel") != nullptr || is_program(binding)) list.push_back(&binding);
  }
  return list;
}

Files::Files(std::string path, std::string text, std::vector<std::string> search_path)
    : search_path_(std::move(search_path)) {
  by_real_path_[real_path(path)] = &files_.emplace_back(path, std::move(text));
  std::set<std::string> mentioned;
  for (const Binding* kernel : files_[0].kernels()) {
    syntax::collect_mentioned(*kernel->statement, mentioned);
  }
  // Each name is looked up once in each file, whichever of the two is met first.
  std::vector<std::string> names(mentioned.begin(), mentioned.end());
  std::vector<size_t> looked_up;
  for (bool grew = true; grew;) {
    grew = false;
    looked_up.resize(files_.size());
    for (size_t i = 0; i < looked_up.size(); ++i) {
      for (; looked_up[i] < names.size(); ++looked_up[i], grew = true) {
        std::set<std::string> more;
        for (const Binding* binding : files_[i].bindings_of(names[looked_up[i]])) {
          follow(files_[i], *binding, more);
        }
        for (const std::string& name : more) {
          if (mentioned.insert(name).second) names.push_back(name);
        }
      }
    }
  }
}

void Files::follow(KernelFile& file, const Binding& binding, std::set<std::string>& mentioned) {
  if (binding.statement) syntax::collect_mentioned(*binding.statement, mentioned);
  if (binding.kind != Binding::Kind::Import) return;
  load(file, binding.loads);
  if (binding.member.empty()) return;
  mentioned.insert(binding.member);
  load(file, submodule(binding.module, binding.member));
}

void Files::load(KernelFile& importer, const std::string& module) {
  if (is_pavo(module) || module == "math" || importer.imports.contains(module)) return;
  const std::optional<fs::path> path =
      locate(module, fs::path(importer.tree.source->path).parent_path(), search_path_);
  if (!path) return;
  try {
    const KernelFile*& file = by_real_path_[real_path(*path)];
    if (file == nullptr) {
      std::string contents = read_text(*path);
      imported_bytes_ += contents.size();
      if (files_.size() > most_imported_files || imported_bytes_ > most_imported_bytes) {
        throw UserError(FindingKind::Resource, {},
                        text("`{}` takes this file's imports past the limit of {} files or {} MiB",
                             path->string(), most_imported_files, most_imported_bytes >> 20),
                        "keep helpers and constants in a few files, apart from host code");
      }
      file = &files_.emplace_back(*path, std::move(contents));
    }
    importer.imports[module] = file;
  } catch (const UserError& error) {
    importer.unreadable_imports[module] = error.finding();
  }
}

}  // namespace pavo::front
