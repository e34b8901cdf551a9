#include "front/front.h"

#include "front/fallback.h"
#include "front/generics.h"
#include "front/passes.h"
#include "front/signature.h"
#include "front/suggest.h"
#include "ir/contract_difference.h"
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

tile::Kernel Module::build(const std::string& kernel, const Constants& constants,
                           Facts* facts) const {
  const KernelFile& file = state_->main();
  const syntax::Binding& binding = kernel_named(file, kernel);
  const syntax::Statement& definition = *binding.statement;
  const Interface interface = read_interface(file, definition);
  check_constant_names(interface, constants, definition.span);
  Builder builder;
  builder.generic_values = interface.matching(constants).front()->values;
  builder.kernel.name = kernel;
  builder.kernel.span = binding.span;
  builder.kernel.fallback = declared_fallback(file, binding);
  builder.facts = facts;
  if (!builder.kernel.fallback.empty()) {
    check_same_calls(interface, this->interface(builder.kernel.fallback), binding.span);
  }
  Interpreter interpreter(builder);
  std::optional<int> warps;
  const auto read = [&] {
    Variables parameters = declare_parameters(interpreter, builder, file, definition, constants);
    warps = declared_warps(interpreter, builder, file, *file.decorator(binding, "kernel"));
    check_dim_names(builder, definition);
    builder.mode = Mode::Device;
    interpreter.run_kernel(file, definition, std::move(parameters));
    check_dim_names(builder, definition);
  };
  try {
    reporting_overflow(builder, read);
  } catch (const Declined&) {
    const std::string& fallback = builder.kernel.fallback;
    return build(fallback, constants_for(this->interface(fallback), constants));
  }

  tile::Kernel result = std::move(builder.kernel);
  drop_data_narrowings(result, builder.narrowings);
  sink_into_grid(result);
  renumber(result);
  mark_per_thread(result);
  check_structure(result, warps);
  tile::validate(result);
  return result;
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
