#include "bindings/tensors.h"

#include <nanobind/stl/optional.h>

#include <algorithm>

#include "base/text.h"
#include "bindings/dlpack.h"
#include "runtime/errors.h"
#include "runtime/signature.h"

namespace pavo::bindings {
namespace {

namespace nb = nanobind;
using dlpack::TypeCode;
using runtime::refuse;
using runtime::TensorView;

struct TypeRow {
  TypeCode code;
  DType dtype;
};
constexpr std::array<TypeRow, 11> types = {{{TypeCode::BFloat, DType::BF16},
                                            {TypeCode::Float, DType::F32},
                                            {TypeCode::Float, DType::F16},
                                            {TypeCode::Int, DType::I32},
                                            {TypeCode::Int, DType::I64},
                                            {TypeCode::UInt, DType::U8},
                                            {TypeCode::Bool, DType::Bool},
                                            {TypeCode::Float8E4M3, DType::F8E4M3},
                                            {TypeCode::Float8E5M2, DType::F8E5M2},
                                            {TypeCode::Float8E4M3Fnuz, DType::F8E4M3Fnuz},
                                            {TypeCode::Float8E5M2Fnuz, DType::F8E5M2Fnuz}}};

std::string foreign_name(dlpack::DataType type) {
  const std::string lanes = type.lanes == 1 ? "" : text("x{}", type.lanes);
  switch (type.code) {
    case TypeCode::Int: return text("int{}{}", type.bits, lanes);
    case TypeCode::UInt: return text("uint{}{}", type.bits, lanes);
    case TypeCode::Float: return text("float{}{}", type.bits, lanes);
    case TypeCode::Complex: return text("complex{}{}", type.bits, lanes);
    default: return text("DLPack type {} of {} bits", static_cast<int>(type.code), type.bits);
  }
}

DType dtype_of(dlpack::DataType type, const TensorParameter& parameter) {
  for (const auto [code, dtype] : types) {
    if (code == type.code && 8 * size_in_bytes(dtype) == type.bits && type.lanes == 1) return dtype;
  }
  runtime::refuse_dtype(parameter, foreign_name(type));
}

runtime::Device device_of(const dlpack::Tensor& tensor, const TensorParameter& parameter) {
  using enum dlpack::DeviceType;
  if (tensor.device_type == Cpu || tensor.device_type == CudaHost || tensor.device_type == RocmHost)
    return {};
  if (tensor.device_type == Rocm) return {runtime::Device::Kind::Hip, tensor.device_index};
  if (tensor.device_type == Cuda || tensor.device_type == CudaManaged) {
    return {runtime::Device::Kind::Cuda, tensor.device_index};
  }
  refuse(text("`{}` must be on the CPU, or a CUDA or ROCm device, but has DLPack device type {}",
              parameter.name, static_cast<int>(tensor.device_type)),
         {}, parameter.span);
}

TensorView view_of(const dlpack::Tensor& tensor, const TensorParameter& parameter) {
  const DType dtype = dtype_of(tensor.dtype, parameter);
  if (tensor.rank > runtime::max_rank) runtime::refuse_rank(parameter, tensor.rank);
  TensorView view{.dtype = dtype, .rank = tensor.rank};
  if (tensor.strides == nullptr) {
    view = TensorView::dense(dtype, std::span(tensor.shape, tensor.rank), false);
  }
  for (int axis = 0; tensor.strides != nullptr && axis < tensor.rank; ++axis) {
    view.shape[axis] = tensor.shape[axis];
    view.strides[axis] = tensor.strides[axis];
  }
  view.data = static_cast<char*>(tensor.data) + tensor.byte_offset;
  view.device = device_of(tensor, parameter);
  return view;
}

/// From what `_frameworks.describe_array` returns.
TensorView view_of_array(nb::handle description, const TensorParameter& parameter) {
  const char* type_name = nb::cast<const char*>(description.attr("dtype"));
  const std::optional<DType> dtype = dtype_named(type_name);
  if (!dtype) runtime::refuse_dtype(parameter, type_name);
  const nb::tuple shape = description.attr("shape");
  const nb::tuple strides = description.attr("byte_strides");
  TensorView view{.data = reinterpret_cast<char*>(nb::cast<uintptr_t>(description.attr("address"))),
                  .dtype = *dtype,
                  .rank = static_cast<int>(shape.size()),
                  .read_only = nb::cast<bool>(description.attr("read_only"))};
  if (view.rank > runtime::max_rank) runtime::refuse_rank(parameter, view.rank);
  for (int axis = 0; axis < view.rank; ++axis) {
    view.shape[axis] = nb::cast<int64_t>(shape[axis]);
    const auto bytes = nb::cast<int64_t>(strides[axis]);
    view.strides[axis] = bytes / size_in_bytes(*dtype);
    if (view.shape[axis] <= 1 || bytes % size_in_bytes(*dtype) == 0) continue;
    refuse(text("`{}` must have strides of whole elements, but axis {} has a stride of {} bytes",
                parameter.name, axis, bytes),
           "pass a contiguous copy", parameter.span);
  }
  return view;
}

const dlpack::Exchange* find_exchange_table(nb::handle type) {
  constexpr const char* name = "dlpack_exchange_api";
  const nb::object capsule = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  if (PyCapsule_IsValid(capsule.ptr(), name) == 0) return nullptr;
  const auto* table = static_cast<dlpack::Exchange*>(PyCapsule_GetPointer(capsule.ptr(), name));
  while (table != nullptr && table->version.major != dlpack::major_version) table = table->older;
  return table != nullptr && table->borrow != nullptr ? table : nullptr;
}

const dlpack::Exchange* exchange_table(nb::handle object) {
  static std::vector<std::pair<PyObject*, const dlpack::Exchange*>> known;
  const nb::handle type = object.type();
  for (const auto& [each, table] : known) {
    if (each == type.ptr()) return table;
  }
  const dlpack::Exchange* table = find_exchange_table(type);
  // The reference is kept for good, so that no other type can take this address.
  return known.emplace_back(type.inc_ref().ptr(), table).second;
}

[[noreturn]] void refuse_export(const TensorParameter& parameter, const nb::python_error& error) {
  if (!error.matches(PyExc_Exception)) throw error;
  const std::string reason = nb::str(error.value()).c_str();
  refuse(text("`{}` must be a tensor with strided memory, but its framework says: {}",
              parameter.name, reason.substr(0, reason.find('\n'))),
         {}, parameter.span);
}

}  // namespace

nb::handle frameworks() {
  // No guarded static: an import may let go of the GIL while another thread waits at the guard.
  static PyObject* module = nullptr;
  if (module == nullptr) module = nb::module_::import_("pavo._frameworks").release().ptr();
  return module;
}

bool TensorReader::has_exchange_table(nb::handle object) {
  return exchange_table(object) != nullptr;
}

TensorView TensorReader::read(nb::handle object, const TensorParameter& parameter) {
  if (const dlpack::Exchange* table = exchange_table(object)) {
    dlpack::Tensor tensor{};
    if (table->borrow(object.ptr(), &tensor) != 0) refuse_export(parameter, nb::python_error());
    const TensorView view = view_of(tensor, parameter);
    if (view.device.is_gpu() && !stream_) {
      void*& stream = stream_.emplace();
      const bool is_amd = view.device.kind == runtime::Device::Kind::Hip;
      const auto type = is_amd ? dlpack::DeviceType::Rocm : dlpack::DeviceType::Cuda;
      if (table->current_stream(type, view.device.index, &stream) != 0) {
        throw nb::python_error();
      }
    }
    return view;
  }
  const nb::object array =
      frameworks().attr("describe_array")(object, name(parameter.dtype).data());
  return array.is_none() ? read_capsule(object, parameter) : view_of_array(array, parameter);
}

TensorView TensorReader::read_capsule(nb::handle object, const TensorParameter& parameter) {
  if (!nb::hasattr(object, "__dlpack__")) {
    refuse(text("`{}` must be a PyTorch, NumPy or DLPack tensor, but is a `{}`", parameter.name,
                nb::inst_name(object).c_str()),
           parameter.access == Access::Out
               ? "to leave an output out, pass None or give the later arguments by keyword"
               : "",
           parameter.span);
  }
  std::optional<uintptr_t> stream;
  if (stream_) stream = reinterpret_cast<uintptr_t>(*stream_);
  nb::object exported;
  try {
    exported = frameworks().attr("export")(object, stream);
  } catch (const nb::python_error& error) {
    refuse_export(parameter, error);
  }
  stream = nb::cast<std::optional<uintptr_t>>(exported[1]);
  if (stream) stream_ = reinterpret_cast<void*>(*stream);

  // The capsule is not consumed, so its own destructor releases the tensor.
  PyObject* capsule = capsules_.emplace_back(exported[0]).ptr();
  if (PyCapsule_IsValid(capsule, "dltensor") != 0) {
    return view_of(*static_cast<dlpack::Tensor*>(PyCapsule_GetPointer(capsule, "dltensor")),
                   parameter);
  }
  const auto* managed =
      static_cast<dlpack::VersionedTensor*>(PyCapsule_GetPointer(capsule, "dltensor_versioned"));
  if (managed == nullptr) refuse_export(parameter, nb::python_error());
  if (managed->version.major != dlpack::major_version) {
    refuse(text("`{}` must use DLPack 1, but uses {}", parameter.name, managed->version.major));
  }
  TensorView view = view_of(managed->tensor, parameter);
  view.read_only = (managed->flags & (managed->read_only | managed->copied)) != 0;
  return view;
}

}  // namespace pavo::bindings
