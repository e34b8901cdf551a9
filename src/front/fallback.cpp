#include "front/fallback.h"

#include <algorithm>

#include "base/text.h"
#include "ir/contract_difference.h"

namespace pavo::front {
namespace {

using syntax::Expression;

const Expression* fallback_option(const KernelFile& file, const syntax::Binding& kernel) {
  if (file.is_program(kernel)) return nullptr;
  const Expression& decorator = *file.decorator(kernel, "kernel");
  if (decorator.kind != Expression::Kind::Call) return nullptr;
  for (const Expression& option : decorator.children) {
    if (option.kind == Expression::Kind::Keyword && option.text == "fallback") {
      return &option.children[0];
    }
  }
  return nullptr;
}

std::string spell_parameters(const Interface& interface) {
  return join(interface.parameters, ", ", [](const Interface::Formal& each) {
    return text("{}{}{}", each.name, each.optional ? " | None" : "", each.has_default ? " =" : "");
  });
}

std::string spell_instances(const Interface& interface) {
  return join(interface.instances, "; ",
              [&](const Instance& each) { return interface.label(each); });
}

}  // namespace

std::string declared_fallback(const KernelFile& file, const syntax::Binding& kernel) {
  const Expression* option = fallback_option(file, kernel);
  if (option == nullptr) return {};
  for (const syntax::Binding* other : file.kernels()) {
    if (other == &kernel) break;
    if (option->kind != Expression::Kind::Name || other->name != option->text) continue;
    if (fallback_option(file, *other) == nullptr) return other->name;
    throw UserError(FindingKind::Type, option->span,
                    text("`{}` has a fallback itself, so it cannot be one", other->name),
                    "name that kernel's fallback here");
  }
  throw UserError(FindingKind::Type, option->span,
                  "a fallback must be the name of a kernel above, in this file",
                  "write @pv.kernel(fallback=plain), below `plain`");
}

void check_same_calls(const Interface& own, const Interface& fallback, const Span& kernel) {
  const auto fail = [&](const std::string& problem) {
    throw UserError(FindingKind::Type, kernel, text("{}: {}", changed_contract, problem),
                    "a kernel needs all the parameters and generics of its fallback");
  };
  if (spell_parameters(own) != spell_parameters(fallback)) {
    fail(text("the parameters are ({}), and were ({})", spell_parameters(own),
              spell_parameters(fallback)));
  }
  if (spell_instances(own) != spell_instances(fallback)) {
    fail(text("the instances are [{}], and were [{}]", spell_instances(own),
              spell_instances(fallback)));
  }
  for (const std::string& constant : fallback.constants) {
    if (std::ranges::count(own.constants, constant) > 0) continue;
    fail(text("the pv.Const `{}` is missing", constant));
  }
}

Constants constants_for(const Interface& interface, Constants constants) {
  std::erase_if(constants, [&](const auto& entry) {
    return std::ranges::count(interface.constants, entry.first) == 0 &&
           interface.generic(entry.first) == nullptr;
  });
  return constants;
}

}  // namespace pavo::front
