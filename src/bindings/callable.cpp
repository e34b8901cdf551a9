#include "bindings/callable.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "base/text.h"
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

/// One call's arguments, and its services. A Host is called without the GIL.
class Invocation : public pipeline::Host {
 public:
  explicit Invocation(const Contract& contract)
      : contract_(contract), objects_(contract.tensors.size()) {
    call_.tensors.resize(contract.tensors.size());
    call_.scalars.resize(contract.scalars.size());
  }

  void set_scalar(int index, sim::Scalar value) { call_.scalars[index] = value; }
  void set_tensor(int index, nb::handle object) { objects_[index] = object; }

  nb::object run(pipeline::Kernel& kernel) {
    for (const bool quick : {true, false}) {
      for (size_t i = 0; i < objects_.size(); ++i) {
        if (!objects_[i].is_valid() || call_.tensors[i]) continue;
        if (quick && !TensorReader::has_exchange_table(objects_[i])) continue;
        call_.tensors[i] = reader_.read(objects_[i], contract_.tensors[i]);
      }
    }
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
    nb::list given;
    for (const nb::handle object : objects_) {
      if (object.is_valid()) given.append(object);
    }
    const nb::object& made = results_.emplace_back(frameworks().attr("allocate")(
        given, parameter.name, name(parameter.dtype).data(), shape, row_length));
    const TensorView view = reader_.read(made, parameter);
    if (row_length != view.row_length())
      frameworks().attr("padded_outputs")[layout_of(view)] = made;
    return view;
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
  std::vector<nb::handle> objects_;  ///< Null for an output that is left out.
  TensorReader reader_;
  runtime::Call call_;
  std::vector<nb::object> results_;
};

}  // namespace

Callable::Specialization::Specialization(std::shared_ptr<const pipeline::Source> source)
    : kernel(std::move(source), pipeline::target_from_environment()) {
  const Contract& contract = kernel.contract();
  for (const Parameter& parameter : contract.parameters) {
    if (parameter.kind == Parameter::Kind::Constant) continue;
    parameters.push_back(parameter);
    names.push_back(intern(parameter.kind == Parameter::Kind::Tensor
                               ? contract.tensors[parameter.index].name
                               : contract.scalars[parameter.index].name));
  }
}

Callable::Callable(std::string path, std::string text, std::string name,
                   const std::vector<std::string>& search_path)
    : name_(std::move(name)) {
  try {
    module_ = front::Module::from_text(std::move(path), std::move(text), search_path);
    for (const std::string& constant : module_->constant_names(name_)) {
      constant_names_.push_back(intern(constant));
    }
  } catch (const UserError& error) {
    fault_ = error.finding();
  }
}

Callable::Specialization& Callable::specialize(nb::handle keywords) {
  if (fault_) throw UserError(*fault_);
  std::vector<std::optional<int64_t>> given(constant_names_.size());
  for (Keywords each(keywords); each.next();) {
    const auto [keyword, value] = each.current();
    const int index = find_name(constant_names_, keyword);
    if (index != not_found) given[index] = to_integer(keyword, value);
  }
  if (const auto found = specializations_.find(given); found != specializations_.end()) {
    return found->second;
  }
  front::Constants constants;
  for (size_t i = 0; i < given.size(); ++i) {
    if (given[i]) constants[spell(constant_names_[i])] = *given[i];
  }
  auto source = std::make_shared<pipeline::Source>(*module_, name_, constants);
  return specializations_.try_emplace(std::move(given), std::move(source)).first->second;
}

std::vector<nb::handle> Callable::bind(const Specialization& chosen, nb::handle positional,
                                       nb::handle keywords) const {
  const std::vector<nb::object>& names = chosen.names;
  const size_t count = PyTuple_GET_SIZE(positional.ptr());
  if (count > names.size()) {
    refuse(text("`{}` takes {} positional arguments ({}), but got {}", name_, names.size(),
                join(names, ", ", spell), count),
           constant_names_.empty() ? "" : "a `pv.Const` is given by keyword");
  }
  std::vector<nb::handle> values(names.size());
  for (size_t i = 0; i < count; ++i) values[i] = PyTuple_GET_ITEM(positional.ptr(), i);
  for (Keywords each(keywords); each.next();) {
    const auto [keyword, value] = each.current();
    if (find_name(constant_names_, keyword) != not_found) continue;
    const int index = find_name(names, keyword);
    if (index == not_found) {
      refuse(text("`{}` has no parameter `{}`", name_, spell(keyword)),
             text("it has {}{}{}", join(names, ", ", spell), constant_names_.empty() ? "" : ", ",
                  join(constant_names_, ", ", spell)));
    }
    if (values[index].is_valid()) refuse(text("`{}` got `{}` twice", name_, spell(keyword)));
    values[index] = value;
  }
  return values;
}

nb::object Callable::call(nb::handle positional, nb::handle keywords) {
  Specialization& chosen = specialize(keywords);
  const Contract& contract = chosen.kernel.contract();
  const std::vector<nb::handle> values = bind(chosen, positional, keywords);
  Invocation invocation(contract);
  for (size_t i = 0; i < values.size(); ++i) {
    const auto [kind, index] = chosen.parameters[i];
    const bool is_tensor = kind == Parameter::Kind::Tensor;
    const bool optional = is_tensor ? contract.tensors[index].access == Access::Out
                                    : contract.scalars[index].default_value.has_value();
    if (!values[i].is_valid() && !optional) {
      refuse(text("`{}` needs the argument `{}`", name_, spell(chosen.names[i])), {},
             is_tensor ? contract.tensors[index].span : contract.scalars[index].span);
    }
    if (!is_tensor) {
      invocation.set_scalar(index, to_scalar(contract.scalars[index], chosen.names[i], values[i]));
    } else if (!optional || !values[i].is_none()) {
      invocation.set_tensor(index, values[i]);
    }
  }
  return invocation.run(chosen.kernel);
}

}  // namespace pavo::bindings
