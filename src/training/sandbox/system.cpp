#include "training/sandbox/system.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

namespace pavo::sandbox {

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

std::string read_file(int folder, const std::string& path) {
  const Descriptor file(openat(folder, path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  char part[4096];
  for (ssize_t size; (size = read(file.get(), part, sizeof part)) > 0;) text.append(part, size);
  return text;
}

std::vector<std::string> list_folder(int folder, const std::string& path) {
  Descriptor opened(openat(folder, path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  DIR* listing = fdopendir(opened.get());
  if (!listing) return {};
  opened.release();
  std::vector<std::string> names;
  while (const dirent* entry = readdir(listing)) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  closedir(listing);
  return names;
}

int64_t bytes_field(const std::string& text, std::string_view name) {
  const std::string label = "\n" + std::string(name) + ":";
  const size_t found = text.find(label);
  return found == std::string::npos ? 0 : 1024 * std::atoll(text.c_str() + found + label.size());
}

}  // namespace pavo::sandbox
