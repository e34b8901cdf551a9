// A shared library opened at run time, so that Pavo installs and starts on any machine.
#pragma once

#include <string>

namespace pavo::runtime {

/// Never closed: NVIDIA's libraries do not survive being unloaded.
class Library {
 public:
  explicit Library(std::string name);

  bool is_open() const { return handle_ != nullptr; }
  /// The loader's reason, if it is not open.
  const std::string& error() const { return error_; }
  /// The file that the loader chose.
  std::string path() const;

  /// Throws a DeviceError if the library lacks the symbol.
  template <typename Function>
  void bind(Function*& function, const char* symbol) const {
    function = reinterpret_cast<Function*>(address_of(symbol));
  }

 private:
  void* address_of(const char* symbol) const;

  std::string name_;
  void* handle_ = nullptr;
  std::string error_;
};

/// The executable or Python module that holds this code.
std::string own_path();

}  // namespace pavo::runtime
