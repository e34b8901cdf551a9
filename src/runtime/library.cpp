#include "runtime/library.h"

#include <dlfcn.h>
#include <link.h>

#include "base/text.h"
#include "runtime/errors.h"

namespace pavo::runtime {

Library::Library(std::string name)
    : name_(std::move(name)), handle_(dlopen(name_.c_str(), RTLD_LAZY | RTLD_LOCAL)) {
  if (handle_ == nullptr) error_ = dlerror();
}

std::string Library::path() const {
  link_map* map = nullptr;
  return is_open() && dlinfo(handle_, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : name_;
}

void* Library::address_of(const char* symbol) const {
  void* address = dlsym(handle_, symbol);
  if (address == nullptr) {
    throw DeviceError(text("`{}` has no function {}", path(), symbol),
                      "Pavo needs CUDA 12 or later");
  }
  return address;
}

std::string own_path() {
  static const char anchor = 0;
  Dl_info info{};
  link_map* map = nullptr;
  dladdr1(&anchor, &info, reinterpret_cast<void**>(&map), RTLD_DL_LINKMAP);
  // The loader gives the main program an empty name.
  return map != nullptr && *map->l_name != '\0' ? map->l_name : "/proc/self/exe";
}

}  // namespace pavo::runtime
