#include "runtime/requirements.h"

#include <algorithm>

#include "base/text.h"
#include "runtime/errors.h"

namespace pavo::runtime {
namespace {

using Visitor = std::function<void(const Violation&, const std::function<bool()>&)>;

int tensor_named(const Contract& contract, const std::string& name) {
  for (int i = 0; i < contract.tensors.size(); ++i) {
    if (contract.tensors[i].name == name) return i;
  }
  throw InternalError("a requirement reads the unknown tensor " + name);
}

/// The leaves of one kind in the condition and in the binders' bounds.
Exprs leaves_of(const Requirement& requirement, Expr::Kind kind) {
  Exprs parts = {requirement.condition};
  for (const Binder& binder : requirement.binders) {
    parts.insert(parts.end(), {binder.start, binder.stop});
  }
  Exprs leaves;
  for (const Expr& part : parts) {
    for (const Expr& leaf : collect(part, kind)) leaves.push_back(leaf);
  }
  return leaves;
}

char* element_at(const TensorView& tensor, const std::vector<int64_t>& index) {
  int64_t offset = 0;
  for (int axis = 0; axis < tensor.rank; ++axis) {
    if (index.at(axis) < 0 || index[axis] >= tensor.shape[axis]) return nullptr;
    offset += index[axis] * tensor.strides[axis];
  }
  return tensor.data + offset * size_in_bytes(tensor.dtype);
}

class Walk {
 public:
  Walk(const Requirement& requirement, const Contract& contract, NamedIntegers integers,
       HostViews tensors)
      : requirement_(requirement),
        contract_(contract),
        variables_(std::move(integers)),
        tensors_(tensors) {}

  void run(const Visitor& visit, size_t depth = 0) {
    if (depth == requirement_.binders.size()) {
      if (!holds()) visit(violation(), [this] { return holds(); });
      return;
    }
    const Binder& binder = requirement_.binders[depth];
    const int64_t stop = value_of(binder.stop);
    for (int64_t value = value_of(binder.start); value < stop; ++value) {
      variables_.emplace_back(binder.variable.name(), value);
      run(visit, depth + 1);
      variables_.pop_back();
    }
  }

 private:
  /// Nothing is known of an element outside its tensor, so a condition that needs one is false.
  bool holds() {
    reads_.clear();
    const bool value = value_of(requirement_.condition) != 0;
    return value && std::all_of(reads_.begin(), reads_.end(),
                                [](const auto& read) { return read.element != nullptr; });
  }

  int64_t value_of(const Expr& expr) {
    try {
      return evaluate(expr, [this](const Expr& leaf, const std::vector<int64_t>& index) {
        return leaf.kind() == Expr::Kind::Apply ? read(leaf.name(), index) : variable(leaf.name());
      });
    } catch (const ExprOverflow&) {
      refuse_overflow(requirement_);
    }
  }

  int64_t variable(const std::string& name) const {
    for (auto entry = variables_.rbegin(); entry != variables_.rend(); ++entry) {
      if (entry->first == name) return entry->second;
    }
    throw InternalError("a requirement uses the unknown variable " + name);
  }

  int64_t read(const std::string& name, const std::vector<int64_t>& index) {
    const int tensor = tensor_named(contract_, name);
    char* element = element_at(tensors_[tensor].value(), index);
    reads_.push_back({tensor, index, element});
    return element == nullptr ? 0 : load_integer(contract_.tensors[tensor].dtype, element);
  }

  Violation violation() const {
    Violation found{variables_, reads_};
    for (Violation::Read& read : found.reads) {
      const TensorParameter& tensor = contract_.tensors[read.tensor];
      read.description = text("{}[{}]", tensor.name, join(read.index));
      read.description += read.element == nullptr
                              ? " out of bounds"
                              : text("={}", load_integer(tensor.dtype, read.element));
    }
    return found;
  }

  const Requirement& requirement_;
  const Contract& contract_;
  NamedIntegers variables_;
  HostViews tensors_;
  std::vector<Violation::Read> reads_;
};

}  // namespace

void for_each_violation(const Requirement& requirement, const Contract& contract,
                        const NamedIntegers& integers, HostViews tensors, const Visitor& visit) {
  Walk(requirement, contract, integers, tensors).run(visit);
}

void check_requirement(const Requirement& requirement, const Contract& contract,
                       const NamedIntegers& integers, HostViews tensors) {
  for_each_violation(requirement, contract, integers, tensors,
                     [&](const Violation& violation, const std::function<bool()>&) {
                       refuse_violation(requirement, violation);
                     });
}

std::vector<int> tensors_read(const std::vector<Requirement>& requirements,
                              const Contract& contract) {
  std::vector<int> tensors;
  for (const Requirement& requirement : requirements) {
    for (const Expr& read : leaves_of(requirement, Expr::Kind::Apply)) {
      const int tensor = tensor_named(contract, read.name());
      if (std::count(tensors.begin(), tensors.end(), tensor) == 0) tensors.push_back(tensor);
    }
  }
  return tensors;
}

void refuse_violation(const Requirement& requirement, const Violation& violation) {
  std::vector<std::string> facts;
  const auto add = [&](const std::string& fact) {
    if (std::count(facts.begin(), facts.end(), fact) == 0) facts.push_back(fact);
  };
  for (const Violation::Read& read : violation.reads) add(read.description);
  for (const Expr& variable : collect(requirement.condition, Expr::Kind::Variable)) {
    for (const auto& [name, value] : violation.variables) {
      if (name == variable.name()) add(text("{}={}", name, value));
    }
  }
  refuse(text("the kernel requires `{}`, which is false{}{}", requirement.source,
              facts.empty() ? "" : " for ", join(facts)),
         {}, requirement.span);
}

void refuse_overflow(const Requirement& requirement) {
  refuse(text("the arguments are too large to check `{}`", requirement.source), {},
         requirement.span);
}

}  // namespace pavo::runtime
