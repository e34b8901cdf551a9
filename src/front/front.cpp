#include "front/front.h"

#include "front/claims.h"
#include "front/fallback.h"
#include "front/generics.h"
#include "front/hand_over.h"
#include "front/passes.h"
#include "front/signature.h"
#include "front/suggest.h"
#include "ir/contract_difference.h"
#include "ir/tile_queries.h"
#include "ir/tile_validate.h"

namespace pavo::front {
namespace {

const syntax::Binding& kernel_named(const KernelFile& file, const std::string& name) {
  std::vector<std::string> names;
  for (const syntax::Binding* kernel : file.kernels()) {
    names.push_back(kernel->name);
    if (kernel->name != name) continue;
    if (kernel->fault) throw UserError(*kernel->fault);
    for (const syntax::Binding* other : file.kernels()) {
      if (other == kernel || other->name != name) continue;
      throw UserError(FindingKind::Type, other->span,
                      text("there are two kernels named `{}`", name), "rename one of them");
    }
    return *kernel;
  }
  throw UserError(FindingKind::Usage, {},
                  text("{} has no kernel `{}`", file.tree.source->path, name),
                  suggest(name, names,
                          names.empty() ? "a kernel is a top-level function under @pv.kernel"
                                        : "its kernels are " + join(names)));
}

/// Expressions tell variables apart by name alone.
void check_dim_names(const Builder& builder, const syntax::Statement& kernel) {
  for (const auto& [dim, span] : builder.declared_dims) {
    for (const syntax::Parameter& parameter : kernel.parameters) {
      if (parameter.name != dim.name()) continue;
      throw UserError(FindingKind::Type, parameter.span,
                      text("`{}` is the name of both a parameter and a dim", dim.name()),
                      "rename one of them");
    }
  }
}

void check_constant_names(const Interface& interface, const Constants& constants,
                          const Span& span) {
  std::vector<std::string> known = interface.constants;
  for (const Generic& generic : interface.generics) known.push_back(generic.name);
  for (const auto& [name, value] : constants) {
    if (std::find(known.begin(), known.end(), name) != known.end()) continue;
    throw UserError(FindingKind::Usage, span,
                    text("this kernel has no pv.Const parameter `{}`", name),
                    suggest(name, known, known.empty() ? "it has none" : "it has " + join(known)));
  }
}

template <typename Read>
auto reporting_overflow(const Builder& builder, const Read& read) {
  try {
    return read();
  } catch (const ExprOverflow& overflow) {
    builder.fail(overflow.what(), "use smaller constants");
  }
}

/// Interprets a kernel or a program. Returns the `warps=` of a kernel's decorator.
std::optional<int> read(Builder& builder, const KernelFile& file, const syntax::Binding& binding,
                        const Interface& interface, const Constants& constants) {
  const syntax::Statement& definition = *binding.statement;
  check_constant_names(interface, constants, definition.span);
  builder.generic_values = interface.matching(constants).front()->values;
  builder.kernel.name = binding.name;
  builder.kernel.span = binding.span;
  Interpreter interpreter(builder);
  return reporting_overflow(builder, [&] {
    Variables parameters = declare_parameters(interpreter, builder, file, definition, constants);
    std::optional<int> warps;
    if (!builder.program) {
      warps = declared_warps(interpreter, builder, file, *file.decorator(binding, "kernel"));
    } else if (file.decorator(binding, "program")->kind == syntax::Expression::Kind::Call) {
      throw UserError(FindingKind::Type, file.decorator(binding, "program")->span,
                      "a program has no options",
                      "write @pv.program, and give `warps` to pv.launch");
    }
    check_dim_names(builder, definition);
    builder.mode = Mode::Device;
    interpreter.run_kernel(file, definition, std::move(parameters));
    check_dim_names(builder, definition);
    return warps;
  });
}

void check_reads_of_clauses(const Contract& contract) {
  const auto check = [&](const auto& clauses) {
    for (const auto& each : clauses)
      refuse_reads_of_outputs(contract, expressions_of(each), each.span);
  };
  check(contract.requirements);
  check(contract.tags);
  check(contract.promises);
  check(contract.footprints);
}

tile::Kernel finish(Builder& builder, std::optional<int> warps) {
  tile::Kernel result = std::move(builder.kernel);
  for (const tile::Op& op : result.ops) {
    const auto* assertion = op.as<tile::AssertTags>();
    if (assertion != nullptr)
      refuse_reads_of_outputs(result.contract, assertion->predicate, op.span);
  }
  drop_data_narrowings(result, builder.narrowings);
  sink_into_grid(result);
  renumber(result);
  limit_formulas(result);
  mark_per_thread(result);
  check_structure(result, warps);
  tile::validate(result);
  return result;
}

void take_unwritten_as_inputs(tile::Kernel& launch) {
  std::set<int> written;
  for (const tile::Op& op : launch.ops) {
    if (const std::optional<int> target = tile::written_tensor(op)) written.insert(*target);
  }
  for (int index = 0; index < std::ssize(launch.contract.tensors); ++index) {
    if (!written.contains(index)) launch.contract.tensors[index].access = Access::In;
  }
}

/// A program's parameters, and what it requires of them.
Contract as_callers_see_it(Contract whole) {
  std::erase_if(whole.tensors, [](const TensorParameter& tensor) { return tensor.is_computed; });
  std::erase_if(whole.parameters, [&](const Parameter& each) {
    return each.kind == Parameter::Kind::Tensor && each.index >= std::ssize(whole.tensors);
  });
  for (const DerivedDim& derived : whole.derived_dims) {
    std::erase(whole.dims, derived.dim);
    std::erase_if(whole.requirements, [&](const Requirement& each) {
      return contains(expressions_of(each), derived.dim);
    });
  }
  return {.dims = whole.dims,
          .parameters = whole.parameters,
          .tensors = whole.tensors,
          .scalars = whole.scalars,
          .constants = whole.constants,
          .requirements = whole.requirements,
          .offsets = whole.offsets};
}

}  // namespace

struct Module::State : Files {
  using Files::Files;
  const KernelFile& main() const { return all().front(); }
};

Module Module::from_file(const std::string& path, const std::vector<std::string>& search_path) {
  return from_text(path, read_text(path), search_path);
}

Module Module::from_text(std::string path, std::string text,
                         const std::vector<std::string>& search_path) {
  return Module(std::make_shared<const State>(std::move(path), std::move(text), search_path));
}

std::vector<std::string> Module::kernel_names() const {
  std::vector<std::string> names;
  for (const syntax::Binding* kernel : state_->main().kernels()) names.push_back(kernel->name);
  return names;
}

std::string Module::fallback_of(const std::string& kernel) const {
  return declared_fallback(state_->main(), kernel_named(state_->main(), kernel));
}

const syntax::File& Module::tree() const { return state_->main().tree; }

Interface Module::interface(const std::string& kernel) const {
  const KernelFile& file = state_->main();
  return read_interface(file, *kernel_named(file, kernel).statement);
}

std::vector<std::shared_ptr<const SourceFile>> Module::sources() const {
  std::vector<std::shared_ptr<const SourceFile>> sources;
  for (const KernelFile& file : state_->all()) sources.push_back(file.tree.source);
  return sources;
}

bool Module::is_program(const std::string& name) const {
  return state_->main().is_program(kernel_named(state_->main(), name));
}

tile::Kernel Module::build(const std::string& kernel, const Constants& constants,
                           Facts* facts) const {
  const KernelFile& file = state_->main();
  const syntax::Binding& binding = kernel_named(file, kernel);
  if (file.is_program(binding)) {
    throw UserError(FindingKind::Usage, binding.span,
                    text("`{}` is a program, and this takes only a kernel", kernel),
                    "make one of its launches a @pv.kernel, and work on that");
  }
  const Interface interface = read_interface(file, *binding.statement);

  Builder builder;
  builder.kernel.fallback = declared_fallback(file, binding);
  builder.facts = facts;
  if (!builder.kernel.fallback.empty()) {
    check_same_calls(interface, this->interface(builder.kernel.fallback), binding.span);
  }
  std::optional<int> warps;
  try {
    warps = read(builder, file, binding, interface, constants);
  } catch (const Declined&) {
    const std::string& fallback = builder.kernel.fallback;
    return build(fallback, constants_for(this->interface(fallback), constants));
  }
  check_reads_of_clauses(builder.kernel.contract);
  return finish(builder, warps);
}

tile::Program Module::build_program(const std::string& name, const Constants& constants) const {
  const KernelFile& file = state_->main();
  const syntax::Binding& binding = kernel_named(file, name);
  const Interface interface = read_interface(file, *binding.statement);
  tile::Program program{name, binding.span};
  Contract declared;
  std::map<std::string, int> launch_names;
  for (int launch = 0, launches = 1; launch < launches; ++launch) {
    Builder builder;
    const ProgramReading& reading = builder.program.emplace(ProgramReading{launch});
    // An assertion in a launch may be the first to name a field, and all must number them alike.
    builder.kernel.contract.fields = declared.fields;
    read(builder, file, binding, interface, constants);
    expect(launch == 0 || !contract_difference(declared, builder.kernel.contract),
           "a program's contract depends on which of its launches is read");
    launches = reading.passed;
    if (launches == 0) {
      throw UserError(FindingKind::Type, binding.span, "this program has no launch",
                      "put each grid loop under `with pv.launch(name):`");
    }
    declared = builder.kernel.contract;
    builder.kernel.name = text("{}.{}", name, reading.launch.name);
    if (const int uses = ++launch_names[reading.launch.name]; uses > 1)
      builder.kernel.name += text(".{}", uses);
    builder.kernel.body.ops.resize(reading.operations);
    take_unwritten_as_inputs(builder.kernel);
    program.steps.push_back({finish(builder, reading.launch.warps), reading.launch_builtin});
  }
  hand_over(declared, program.steps);
  program.contract = as_callers_see_it(std::move(declared));
  return program;
}

tile::Kernel Module::build_fallback(const tile::Kernel& kernel, const Constants& constants) const {
  tile::Kernel fallback =
      build(kernel.fallback, constants_for(interface(kernel.fallback), constants));
  if (std::optional<Finding> finding = contract_difference(fallback.contract, kernel.contract)) {
    finding->hint = text("`{}` needs the parameters, `requires`, `tag` and `ensures` of `{}`",
                         kernel.name, fallback.name);
    throw UserError(*finding);
  }
  return fallback;
}

}  // namespace pavo::front
