#include "launcher/bundle.h"

#include "runtime/record.h"

namespace pavo::launcher {
namespace {

// One list of members serves both directions, through these two.
struct Writer {
  runtime::RecordWriter record;

  template <typename Number>
  void number(const Number& value) {
    record.integer(static_cast<int64_t>(value));
  }
  void string(const std::string& value) { record.string(value); }
  void expr(const Expr& value) { record.expr(value); }
  void launch(const Launch& value) { record.launch(value); }
};

struct Reader {
  runtime::RecordReader record;

  template <typename Number>
  void number(Number& value) {
    value = static_cast<Number>(record.integer());
  }
  void string(std::string& value) { value = record.string(); }
  void expr(Expr& value) { value = record.expr(); }
  void launch(Launch& value) { value = record.launch(); }
};

template <typename Medium, typename Item, typename Each>
void list(Medium& medium, std::vector<Item>& items, Each each) {
  size_t size = items.size();
  medium.number(size);
  items.resize(size);
  for (Item& item : items) each(item);
}

template <typename Medium>
void transfer(Medium& medium, Contract& contract) {
  const auto exprs = [&](Exprs& values) {
    list(medium, values, [&](Expr& each) { medium.expr(each); });
  };
  exprs(contract.dims);
  list(medium, contract.tensors, [&](TensorParameter& tensor) {
    medium.string(tensor.name);
    medium.number(tensor.access);
    medium.number(tensor.dtype);
    exprs(tensor.shape);
  });
  list(medium, contract.scalars, [&](ScalarParameter& scalar) {
    medium.string(scalar.name);
    medium.number(scalar.dtype);
  });
  list(medium, contract.requirements, [&](Requirement& requirement) {
    medium.string(requirement.source);
    medium.expr(requirement.condition);
    medium.number(requirement.falls_back);
    list(medium, requirement.binders, [&](Binder& binder) {
      for (Expr* part : {&binder.variable, &binder.start, &binder.stop}) medium.expr(*part);
    });
  });
  list(medium, contract.derived_dims, [&](DerivedDim& derived) {
    medium.expr(derived.dim);
    medium.expr(derived.value);
  });
}

template <typename Medium>
void transfer(Medium& medium, Bundle& bundle) {
  medium.string(bundle.target);
  bool is_program = bundle.program.has_value();
  medium.number(is_program);
  if (is_program) transfer(medium, bundle.program ? *bundle.program : bundle.program.emplace());
  list(medium, bundle.kernels, [&](Bundle::Kernel& kernel) {
    medium.string(kernel.entry);
    transfer(medium, kernel.contract);
    list(medium, kernel.variants, [&](Bundle::Variant& variant) {
      medium.launch(variant.launch);
      medium.string(variant.code.assembly);
      medium.string(variant.code.binary);
    });
  });
}

}  // namespace

std::string encode(const Bundle& bundle) {
  Writer writer;
  Bundle copy = bundle;
  transfer(writer, copy);
  return writer.record.bytes();
}

Bundle decode(std::string_view bytes) {
  Reader reader{runtime::RecordReader(bytes)};
  Bundle bundle;
  transfer(reader, bundle);
  return bundle;
}

}  // namespace pavo::launcher
