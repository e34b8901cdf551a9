// The Python module `pavo._native`.
#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings/callable.h"
#include "pipeline/identity.h"
#include "runtime/errors.h"
#include "runtime/nvrtc.h"

namespace pavo::bindings {
namespace {

namespace nb = nanobind;

/// Sets the exception of this name in `pavo.errors`.
void raise(const char* type_name, std::string_view message, std::string_view kind) {
  if (message.ends_with('\n')) message.remove_suffix(1);
  const nb::object type = nb::module_::import_("pavo.errors").attr(type_name);
  const nb::object error =
      type(nb::steal(PyUnicode_DecodeUTF8(message.data(), std::ssize(message), "replace")));
  error.attr("kind") = std::string(kind);
  PyErr_SetObject(type.ptr(), error.ptr());
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const runtime::DeviceError& error) {
    raise("DeviceError", error.what(), name(error.finding().kind));
  } catch (const UserError& error) {
    const FindingKind kind = error.finding().kind;
    const char* about_kernel = needs_witness(kind) ? "RefutedError" : "InvalidKernelError";
    raise(kind == FindingKind::Usage ? "ArgumentError" : about_kernel, error.what(), name(kind));
  } catch (const InternalError& error) {
    raise("InternalError", error.what(), "internal");
  }
}

}  // namespace
}  // namespace pavo::bindings

NB_MODULE(_native, module) {
  using namespace pavo;
  using bindings::Callable;
  // Kernels are module globals, which Python need not free before it exits.
  nanobind::set_leak_warnings(false);
  nanobind::register_exception_translator(bindings::translate);
  module.attr("version") = std::string(pipeline::version());
  module.def("set_package_folders", runtime::Nvrtc::set_package_folders);
  nanobind::class_<Callable>(module, "Callable")
      .def(nanobind::init<std::string, std::string, std::string, const std::vector<std::string>&>())
      .def("__call__", &Callable::call);
}
