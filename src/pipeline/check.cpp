#include "pipeline/check.h"

#include <algorithm>
#include <set>

#include "advice/advice.h"
#include "base/text.h"
#include "ir/tile_queries.h"
#include "lower/lower.h"
#include "pipeline/compilation.h"
#include "pipeline/earlier_launches.h"
#include "runtime/errors.h"
#include "verify/verify.h"

namespace pavo::pipeline {
namespace {

using runtime::refuse;

std::vector<std::string> kernels_of(const front::Module& module) {
  std::vector<std::string> names = module.kernel_names();
  if (names.empty()) {
    refuse(text("`{}` has no kernel", module.sources().front()->path),
           "a kernel is a top-level function under `@pv.kernel`");
  }
  return names;
}

/// The dims and the integer scalars.
Exprs integer_unknowns(const Contract& contract) {
  Exprs unknowns = contract.dims;
  for (const ScalarParameter& scalar : contract.scalars) {
    if (!is_float(scalar.dtype)) unknowns.push_back(scalar.variable());
  }
  return unknowns;
}

/// Whether a `pv.handles` is false wherever the dims and scalars have these values.
bool turns_away(const Contract& contract, const NamedIntegers& shape) {
  ExprMap<Expr> values;
  for (const Expr& unknown : integer_unknowns(contract)) {
    for (const auto& [name, value] : shape) {
      if (name == unknown.name()) values.emplace(unknown, value);
    }
  }
  return std::ranges::any_of(contract.requirements, [&](const Requirement& each) {
    return each.falls_back && substitute(each.condition, values).is_false();
  });
}

bool has_fields(const Contract& contract, int tensor) {
  const auto tag = std::ranges::find(contract.tags, tensor, &TensorTag::tensor);
  return tag != contract.tags.end() &&
         std::ranges::any_of(tag->cases, [](const TagCase& each) { return !each.fields.empty(); });
}

/// Where fields are wrong in a launch of a program, a promise may be missing from an earlier one.
void note_bare_inputs(const tile::Kernel& launch, Finding& finding) {
  if (finding.kind != FindingKind::TagMismatch && finding.kind != FindingKind::Coverage) return;
  const Contract& contract = launch.contract;
  for (int index = 0; index < std::ssize(contract.tensors); ++index) {
    const TensorParameter& tensor = contract.tensors[index];
    if (!tensor.is_computed || tensor.access != Access::In || !is_float(tensor.dtype) ||
        has_fields(contract, index) || !tile::touches_tensor(launch, index)) {
      continue;
    }
    finding.trail.push_back(
        {tensor.span,
         text("`{}` has no fields here, since no `pv.ensures` promises any", tensor.name)});
  }
}

class Checker {
 public:
  explicit Checker(const CheckRequest& request) : request_(request) {}

  CheckResult run() {
    for (const std::string& file : request_.files) {
      try {
        check_file(file);
      } catch (const UserError& error) {
        result_.findings.push_back(error.finding());
      }
    }
    if (result_.verdict() != Verdict::Invalid) report_unused_names();
    return std::move(result_);
  }

 private:
  void check_file(const std::string& file) {
    const front::Module module = front::Module::from_file(file);
    for (const std::string& name : kernels_of(module)) {
      kernels_.insert(name);
      if (!is_wanted(module, name)) continue;
      try {
        check_kernel(file, module, name);
      } catch (const UserError& error) {
        Report& report = result_.kernels.emplace_back(CheckResult::Entry{file}).report;
        report.kernel = name;
        report.findings.push_back(error.finding());
      }
    }
  }

  /// A kernel is not proved without its fallback.
  bool is_wanted(const front::Module& module, const std::string& name) const {
    if (request_.kernel.empty() || name == request_.kernel) return true;
    return std::ranges::count(module.kernel_names(), request_.kernel) > 0 &&
           fallback_if_valid(module, request_.kernel) == name;
  }

  void check_kernel(const std::string& file, const front::Module& module, const std::string& name) {
    const front::Interface interface = module.interface(name);
    const front::Constants given = constants_for(interface);
    for (const front::Instance* instance : interface.matching(given)) {
      front::Constants constants = instance->values;
      constants.insert(given.begin(), given.end());
      CheckResult::Entry& entry = result_.kernels.emplace_back(CheckResult::Entry{file});
      entry.instance = interface.label(*instance);
      try {
        check_instance(module, name, constants, entry);
      } catch (const UserError& error) {
        entry.report.findings.push_back(error.finding());
      }
      entry.report.kernel = name;
    }
  }

  front::Constants constants_for(const front::Interface& interface) {
    std::vector<std::string> names = interface.constants;
    for (const front::Generic& generic : interface.generics) {
      names.push_back(generic.name);
      unknowns_.insert(generic.name);
    }
    front::Constants constants;
    for (const std::string& name : names) {
      constants_.insert(name);
      const auto given = request_.constants.find(name);
      if (given != request_.constants.end()) constants.insert(*given);
    }
    NamedIntegers shape = request_.shape;
    pin_sizes(interface, shape, constants);
    return constants;
  }

  void check_instance(const front::Module& module, const std::string& name,
                      const front::Constants& constants, CheckResult::Entry& entry) {
    if (module.is_program(name))
      return check_program(module.build_program(name, constants), entry.report);
    tile::Kernel kernel = module.build(name, constants);
    const VerifyOptions options{shape_for(kernel.contract)};
    const Target& target = *request_.target;
    if (!kernel.fallback.empty()) {
      tile::Kernel fallback = module.build_fallback(kernel, constants);
      if (falls_back_on(kernel, target) || turns_away(kernel.contract, options.shape)) {
        kernel = std::move(fallback);
      }
    }
    if (kernel.name != name) entry.stand_in = kernel.name;
    const thread::Program program = lower(kernel, target, Variant::General);
    Report& report = entry.report = verify(kernel, program, target, options);
    // A wrong kernel's errors should not be buried under remarks on its speed.
    if (report.findings.empty()) {
      report.advice = advise(kernel, lower(kernel, target, Variant::Aligned), target);
    }
    for (size_t i = 0; i < report.findings.size() && request_.pictures; ++i) {
      if (auto picture = sim::draw(kernel, program, report.consumed, report.findings[i])) {
        entry.pictures[i] = std::move(*picture);
      }
    }
  }

  void check_program(const tile::Program& program, Report& report) {
    const NamedIntegers shape = shape_for(program.contract);
    const Target& target = *request_.target;
    // A launch relies on those before it, so past one that is wrong there would only be echoes.
    for (size_t step = 0; step < program.steps.size() && report.findings.empty(); ++step) {
      const auto& [kernel, builtin] = program.steps[step];
      if (!builtin.empty()) {
        report.trusted.insert(builtin);
        continue;
      }
      Report own = verify(kernel, lower(kernel, target, Variant::General), target,
                          {shape, launches_before(program, step, target)});
      if (own.findings.empty())
        own.advice = advise(kernel, lower(kernel, target, Variant::Aligned), target);
      for (Finding& finding : own.findings) note_bare_inputs(kernel, finding);
      report.add(own);
    }
    if (!report.findings.empty()) report.advice.clear();
  }

  NamedIntegers shape_for(const Contract& contract) {
    NamedIntegers shape;
    for (const Expr& unknown : integer_unknowns(contract)) {
      unknowns_.insert(unknown.name());
      for (const auto& [name, value] : request_.shape) {
        if (name != unknown.name()) continue;
        const Interval range = unknown.range();
        if (value < range.low || value > range.high) {
          refuse(text("`{}` must be from {} to {}, but is {}", name, range.low, range.high, value));
        }
        shape.emplace_back(name, value);
      }
    }
    return shape;
  }

  void report_unused_names() {
    const auto require = [&](const std::set<std::string>& known, const std::string& name,
                             std::string_view what) {
      if (known.contains(name) || !result_.findings.empty()) return;
      result_.findings.push_back({FindingKind::Usage,
                                  {},
                                  text("there is no {} `{}`", what, name),
                                  known.empty() ? "" : "there are " + join(known)});
    };
    if (!request_.kernel.empty()) require(kernels_, request_.kernel, "kernel");
    for (const auto& [name, value] : request_.constants) require(constants_, name, "`pv.Const`");
    for (const auto& [name, value] : request_.shape) require(unknowns_, name, "dim");
  }

  const CheckRequest& request_;
  CheckResult result_;
  std::set<std::string> kernels_;
  std::set<std::string> constants_;
  std::set<std::string> unknowns_;
};

}  // namespace

std::string CheckResult::Entry::title() const {
  const std::string own =
      instance.empty() ? report.kernel : text("{}[{}]", report.kernel, instance);
  return stand_in.empty() ? own
                          : text("{} (not analysed; its fallback {} runs here)", own, stand_in);
}

Verdict CheckResult::verdict() const {
  Verdict worst = findings.empty() ? Verdict::Proved : Verdict::Invalid;
  for (const Entry& entry : kernels) worst = std::max(worst, entry.report.verdict());
  return worst;
}

CheckResult check(const CheckRequest& request) { return Checker(request).run(); }

void pin_sizes(const front::Interface& interface, NamedIntegers& shape,
               front::Constants& constants) {
  std::erase_if(shape, [&](const auto& entry) {
    const auto& [name, value] = entry;
    if (interface.generic(name) == nullptr) return false;
    if (constants.emplace(name, value).first->second == value) return true;
    refuse(text("-D and --shape give `{}` different values", name));
  });
}

std::string fallback_if_valid(const front::Module& module, const std::string& kernel) {
  try {
    return module.fallback_of(kernel);
  } catch (const UserError&) {
    return {};
  }
}

std::string select_kernel(const front::Module& module, const std::string& wanted) {
  const std::vector<std::string> names = kernels_of(module);
  std::vector<std::string> leading = names;
  for (const std::string& name : names) std::erase(leading, fallback_if_valid(module, name));
  if (wanted.empty() && leading.size() == 1) return leading.front();
  if (std::count(names.begin(), names.end(), wanted) > 0) return wanted;
  const std::string& file = module.sources().front()->path;
  if (wanted.empty()) {
    refuse(text("`{}` has several kernels: {}", file, join(names)), "choose one with --kernel");
  }
  refuse(text("`{}` has no kernel `{}`", file, wanted), "it has " + join(names));
}

}  // namespace pavo::pipeline
