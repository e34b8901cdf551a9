#include "bindings/callable.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "base/interruption.h"
#include "base/text.h"
#include "bindings/description.h"
#include "bindings/signals.h"
#include "bindings/tensors.h"
#include "runtime/errors.h"

namespace pavo::bindings {
namespace {

namespace nb = nanobind;
using runtime::refuse;
using runtime::TensorView;

constexpr int not_found = -1;

nb::object intern(const std::string& name) {
  PyObject* interned = PyUnicode_InternFromString(name.c_str());
  if (interned == nullptr) throw nb::python_error();
  return nb::steal(interned);
}

std::string spell(nb::handle name) { return nb::cast<std::string>(name); }

/// Walks a call's dict of keywords, which is null if there are none.
class Keywords {
 public:
  explicit Keywords(nb::handle dict) : dict_(dict) {}

  bool next() {
    return dict_.is_valid() && PyDict_Next(dict_.ptr(), &position_, &name_, &value_) != 0;
  }
  std::pair<nb::handle, nb::handle> current() const { return {name_, value_}; }

 private:
  nb::handle dict_;
  Py_ssize_t position_ = 0;
  PyObject* name_ = nullptr;
  PyObject* value_ = nullptr;
};

/// Keywords in source code are interned, so the first pass nearly always decides.
int find_name(const std::vector<nb::object>& names, nb::handle keyword) {
  for (int i = 0; i < names.size(); ++i) {
    if (names[i].is(keyword)) return i;
  }
  if (PyUnicode_Check(keyword.ptr()) == 0) refuse("keywords must be strings");
  if (PyUnicode_CHECK_INTERNED(keyword.ptr()) != 0) return not_found;
  for (int i = 0; i < names.size(); ++i) {
    if (names[i].equal(keyword)) return i;
  }
  return not_found;
}

[[noreturn]] void refuse_number(nb::handle name, const char* rule, nb::handle value) {
  PyErr_Clear();
  const bool brief = PyLong_Check(value.ptr()) != 0 || PyFloat_Check(value.ptr()) != 0;
  refuse(text("`{}` must be {}, but is {}", spell(name), rule,
              brief ? nb::repr(value).c_str() : text("a `{}`", nb::inst_name(value).c_str())));
}

int64_t to_integer(nb::handle name, nb::handle value) {
  // NumPy's bool, alone among its integers, has no __index__.
  if (std::string_view(Py_TYPE(value.ptr())->tp_name).starts_with("numpy.bool")) {
    return PyObject_IsTrue(value.ptr());
  }
  const int64_t result = PyLong_AsLongLong(value.ptr());
  if (result == -1 && PyErr_Occurred() != nullptr) refuse_number(name, "a 64-bit integer", value);
  return result;
}

sim::Scalar to_scalar(const ScalarParameter& parameter, nb::handle name, nb::handle value) {
  if (!value.is_valid()) {
    const double fallback = parameter.default_value.value();
    return is_float(parameter.dtype) ? sim::Scalar{.real = fallback}
                                     : sim::Scalar{static_cast<int64_t>(fallback)};
  }
  if (!is_float(parameter.dtype)) return {to_integer(name, value)};
  const double real = PyFloat_AsDouble(value.ptr());
  if (real == -1 && PyErr_Occurred() != nullptr) refuse_number(name, "a number", value);
  return {.real = real};
}

/// NumPy lacks some types, and an array of their bits stands in wherever an instance takes one.
std::optional<TensorParameter> reading_of(const front::Interface& interface, size_t parameter) {
  std::optional<TensorParameter> reading = interface.instances[0].tensors[parameter];
  for (const front::Instance& instance : interface.instances) {
    const std::optional<TensorParameter>& tensor = instance.tensors[parameter];
    if (!tensor) continue;
    if (tensor->dtype == DType::U8) return tensor;
    const auto lacked = [](DType type) { return type == DType::BF16 || is_fp8(type); };
    if (lacked(tensor->dtype) && !lacked(reading.value().dtype)) reading = tensor;
  }
  return reading;
}

/// One call's arguments, and its services. A Host is called without the GIL.
class Invocation : public pipeline::Host {
 public:
  Invocation(const Contract& contract, TensorReader& reader)
      : contract_(contract), reader_(reader) {
    objects_.reserve(contract.tensors.size());
    call_.tensors.reserve(contract.tensors.size());
    call_.scalars.reserve(contract.scalars.size());
  }

  void add_scalar(nb::handle name, nb::handle value) {
    call_.scalars.push_back(to_scalar(contract_.scalars[call_.scalars.size()], name, value));
  }
  void add_tensor(nb::handle object, const std::optional<TensorView>& view) {
    objects_.push_back(view ? object : nb::handle());
    call_.tensors.push_back(view);
  }

  nb::object run(pipeline::Kernel& kernel) {
    call_.stream = reader_.stream();
    {
      const nb::gil_scoped_release released;
      kernel.launch(call_, *this);
    }
    if (results_.empty()) return nb::none();
    return results_.size() == 1 ? results_[0] : nb::tuple(nb::cast(results_));
  }

  TensorView allocate(int tensor, const std::vector<int64_t>& shape, int64_t row_length) override {
    const nb::gil_scoped_acquire held;
    const TensorParameter& parameter = contract_.tensors[tensor];
    const nb::object& made = results_.emplace_back(frameworks().attr("allocate")(
        given(), parameter.name, name(parameter.dtype).data(), shape, row_length));
    const TensorView view = reader_.read(made, parameter);
    if (row_length != view.row_length())
      frameworks().attr("padded_outputs")[layout_of(view)] = made;
    return view;
  }

  char* allocate_scratch(int64_t bytes) override {
    const nb::gil_scoped_acquire held;
    const TensorParameter parameter{.name = "scratch", .dtype = DType::U8, .shape = {bytes}};
    scratch_ =
        frameworks().attr("allocate")(given(), parameter.name, "u8", std::vector{bytes}, bytes);
    return reader_.read(scratch_, parameter).data;
  }

  bool owns_padding(int tensor) override {
    if (!objects_[tensor].is_valid()) return true;
    const nb::gil_scoped_acquire held;
    const nb::object padded = frameworks().attr("padded_outputs");
    return nb::cast<bool>(padded.attr("__contains__")(layout_of(*call_.tensors[tensor])));
  }

  void print(const std::string& line) override {
    const nb::gil_scoped_acquire held;
    nb::print(line.c_str());
  }

  void warn(const std::string& message) override {
    const nb::gil_scoped_acquire held;
    const nb::object category = nb::module_::import_("pavo.errors").attr("KernelWarning");
    if (PyErr_WarnEx(category.ptr(), message.c_str(), 1) != 0) throw nb::python_error();
  }

 private:
  nb::list given() const {
    nb::list tensors;
    for (const nb::handle object : objects_) {
      if (object.is_valid()) tensors.append(object);
    }
    return tensors;
  }

  /// Says which bytes a view covers.
  static nb::tuple layout_of(const TensorView& view) {
    std::vector<int64_t> layout = {view.address(), size_in_bytes(view.dtype)};
    for (int axis = 0; axis < view.rank; ++axis) {
      if (view.shape[axis] != 1)
        layout.insert(layout.end(), {view.shape[axis], view.strides[axis]});
    }
    return nb::tuple(nb::cast(layout));
  }

  const Contract& contract_;
  TensorReader& reader_;
  std::vector<nb::handle> objects_;  ///< Null for an output that is left out.
  runtime::Call call_;
  std::vector<nb::object> results_;
  nb::object scratch_;
};

}  // namespace

Callable::Callable(std::string path, std::string text, std::string name,
                   const std::vector<std::string>& search_path)
    : name_(std::move(name)) {
  try {
    module_ = front::Module::from_text(std::move(path), std::move(text), search_path);
    interface_ = module_->interface(name_);
    dispatcher_.emplace(interface_);
    for (const std::string& constant : interface_.constants) {
      constant_names_.push_back(intern(constant));
    }
    for (const front::Interface::Formal& formal : interface_.parameters) {
      readings_.push_back(reading_of(interface_, names_.size()));
      names_.push_back(intern(formal.name));
    }
  } catch (const UserError& error) {
    fault_ = error.finding();
  }
}

nb::dict Callable::describe(const front::Constants& constants) const {
  if (fault_) throw UserError(*fault_);
  return bindings::describe(interface_,
                            pipeline::Source(*module_, name_, constants).kernel.contract);
}

std::shared_ptr<pipeline::Kernel> Callable::specialize(const Key& key) {
  if (const auto found = kernels_.find(key); found != kernels_.end()) {
    auto& [kernel, depth] = found->second;
    // A call that a fork left without its thread, or that waits for this signal handler, may hold
    // the kernel's lock. It keeps that kernel, and later calls get a new one.
    if (kernel.use_count() == 1 || (depth == fork_depth() && !is_in_signal_handler())) {
      depth = fork_depth();
      return kernel;
    }
  }
  const auto& [instance, given] = key;
  front::Constants constants = interface_.instances[instance].values;
  for (size_t i = 0; i < given.size(); ++i) {
    if (given[i]) constants[interface_.constants[i]] = *given[i];
  }
  auto source = std::make_shared<pipeline::Source>(*module_, name_, constants);
  auto kernel =
      std::make_shared<pipeline::Kernel>(std::move(source), pipeline::target_from_environment());
  kernels_[key] = {kernel, fork_depth()};
  return kernel;
}

std::vector<nb::handle> Callable::bind(nb::handle positional, nb::handle keywords, Key& key) const {
  const size_t count = PyTuple_GET_SIZE(positional.ptr());
  if (count > names_.size()) {
    refuse(text("`{}` takes {} positional arguments ({}), but got {}", name_, names_.size(),
                join(names_, ", ", spell), count),
           constant_names_.empty() ? "" : "a `pv.Const` is given by keyword");
  }
  std::vector<nb::handle> values(names_.size());
  for (size_t i = 0; i < count; ++i) values[i] = PyTuple_GET_ITEM(positional.ptr(), i);
  key.second.resize(constant_names_.size());
  for (Keywords each(keywords); each.next();) {
    const auto [keyword, value] = each.current();
    if (const int constant = find_name(constant_names_, keyword); constant != not_found) {
      key.second[constant] = to_integer(keyword, value);
      continue;
    }
    const int index = find_name(names_, keyword);
    if (index == not_found) {
      refuse(text("`{}` has no parameter `{}`", name_, spell(keyword)),
             text("it has {}{}{}", join(names_, ", ", spell), constant_names_.empty() ? "" : ", ",
                  join(constant_names_, ", ", spell)));
    }
    if (values[index].is_valid()) refuse(text("`{}` got `{}` twice", name_, spell(keyword)));
    values[index] = value;
  }
  for (size_t i = 0; i < values.size(); ++i) {
    const front::Interface::Formal& formal = interface_.parameters[i];
    if (values[i].is_valid() || formal.has_default || formal.access == Access::Out) continue;
    refuse(text("`{}` needs the argument `{}`", name_, formal.name), {}, formal.span);
  }
  return values;
}

std::vector<pipeline::Actual> Callable::read_tensors(const std::vector<nb::handle>& values,
                                                     TensorReader& reader) const {
  std::vector<pipeline::Actual> actuals(values.size());
  for (const bool quick : {true, false}) {
    for (size_t i = 0; i < values.size(); ++i) {
      const front::Interface::Formal& formal = interface_.parameters[i];
      if (!formal.access || actuals[i].tensor) continue;
      const bool is_none = values[i].is_valid() ? values[i].is_none() : formal.has_default;
      actuals[i].absent = formal.optional && is_none;
      if (actuals[i].absent || !values[i].is_valid()) continue;
      if (is_none && formal.access == Access::Out) continue;
      if (quick && !TensorReader::has_exchange_table(values[i])) continue;
      actuals[i].tensor = reader.read(values[i], *readings_[i]);
    }
  }
  return actuals;
}

nb::object Callable::call(nb::handle positional, nb::handle keywords) {
  if (fault_) throw UserError(*fault_);
  Key key;
  const std::vector<nb::handle> values = bind(positional, keywords, key);
  TensorReader reader;
  const std::vector<pipeline::Actual> actuals = read_tensors(values, reader);
  key.first = dispatcher_->choose(actuals);
  const std::shared_ptr<pipeline::Kernel> kernel = specialize(key);
  Invocation invocation(kernel->contract(), reader);
  for (size_t i = 0; i < values.size(); ++i) {
    if (!interface_.parameters[i].access) {
      invocation.add_scalar(names_[i], values[i]);
    } else if (!actuals[i].absent) {
      invocation.add_tensor(values[i], actuals[i].tensor);
    }
  }
  return invocation.run(*kernel);
}

}  // namespace pavo::bindings
