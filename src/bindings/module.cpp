// The Python module `pavo._native`.
#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "base/interruption.h"
#include "bindings/callable.h"
#include "bindings/graph.h"
#include "bindings/signals.h"
#include "pipeline/identity.h"
#include "runtime/errors.h"
#include "runtime/nvrtc.h"
#include "search/product.h"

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

/// Sets the Python exception for one of Pavo's. Python's own pass through.
void translate(const std::exception_ptr& thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const runtime::DeviceError& error) {
    raise("DeviceError", error.what(), name(error.finding().kind));
  } catch (const UserError& error) {
    const FindingKind kind = error.finding().kind;
    const char* about_kernel = needs_witness(kind) ? "RefutedError" : "InvalidKernelError";
    raise(kind == FindingKind::Usage ? "ArgumentError" : about_kernel, error.what(), name(kind));
  } catch (const nb::python_error&) {
    throw;
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    raise("InternalError", error.what(), "internal");
  }
}

/// For the functions that nanobind dispatches. Its translators are shared with other modules.
void translate_own(const std::exception_ptr& thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const UserError&) {
    translate(thrown);
  }
}

/// nanobind's own dispatch of `__call__` would copy the arguments twice.
PyObject* call(PyObject* self, PyObject* positional, PyObject* keywords) {
  try {
    try {
      expect(nb::inst_ready(self), "a kernel was called before it was initialised");
      return nb::inst_ptr<Callable>(self)->call(positional, keywords).release().ptr();
    } catch (...) {
      translate(std::current_exception());
    }
  } catch (nb::python_error& error) {
    error.restore();
  }
  return nullptr;
}

using TilingFields = std::tuple<int64_t, int64_t, int64_t, bool, int64_t, int64_t>;
using ShapeFields = std::tuple<int64_t, int64_t, int64_t, int64_t, double, bool>;

/// Each structure of `search/product.h` is a tuple of its fields.
nb::tuple choose_product(const std::vector<TilingFields>& fields, const ShapeFields& shape,
                         int64_t processors) {
  std::vector<search::ProductTiling> tilings;
  for (const TilingFields& each : fields) {
    tilings.push_back(std::make_from_tuple<search::ProductTiling>(each));
  }
  const search::ProductPlan plan = search::choose_product(
      tilings, std::make_from_tuple<search::ProductShape>(shape), processors);
  return nb::make_tuple(plan.tiling, plan.parts, plan.steps);
}

PyType_Slot callable_slots[] = {{Py_tp_call, reinterpret_cast<void*>(call)}, {0, nullptr}};

}  // namespace
}  // namespace pavo::bindings

NB_MODULE(_native, module) {
  using namespace pavo;
  using bindings::Callable;
  // Kernels are module globals, which Python need not free before it exits.
  nanobind::set_leak_warnings(false);
  nanobind::register_exception_translator(
      [](const std::exception_ptr& thrown, void*) { bindings::translate_own(thrown); });
  set_interruption_hook(bindings::run_signal_handlers);
  module.attr("version") = std::string(pipeline::version());
  module.def("set_package_folders", runtime::Nvrtc::set_package_folders);
  module.def("choose_product", bindings::choose_product);
  bindings::bind_graph(module);
  nanobind::class_<Callable>(module, "Callable", nanobind::type_slots(bindings::callable_slots))
      .def(nanobind::init<std::string, std::string, std::string, const std::vector<std::string>&>())
      .def("_describe", &Callable::describe);
}
