#include "rewrite/graft.h"

#include <algorithm>

#include "rewrite/import_guard.h"
#include "syntax/file.h"

namespace pavo::rewriting {
namespace {

using syntax::Binding;
using syntax::Section;

bool is_within(const Section& section, const Span& span) {
  return section.span.line <= span.line && span.line <= section.last_line;
}

/// With what its decorators and annotations read, and without its own variables.
Names globals_of(const Statement& definition) {
  Names names = reads(definition);
  Names locals;
  syntax::collect_assigned(definition.body, locals);
  for (const std::string& local : locals) names.erase(local);
  for (const Expression& decorator : definition.decorators) names.merge(reads(decorator));
  for (const syntax::Parameter& parameter : definition.parameters) {
    if (parameter.annotation) names.merge(reads(*parameter.annotation));
  }
  return names;
}

/// The names that the kernel uses, directly or through the definitions.
Names reached_from(const Statement& kernel, const Block& definitions) {
  Names names = globals_of(kernel);
  for (size_t before = 0; before != names.size();) {
    before = names.size();
    for (const Statement& each : definitions) {
      if (overlap(writes(each), names)) names.merge(globals_of(each));
    }
  }
  return names;
}

/// The file's constants and helpers, in order.
Block definitions_in(const front::Module& module) {
  const std::vector<std::string> kernels = module.kernel_names();
  Block definitions;
  const Statement* last = nullptr;
  for (const Binding& binding : module.tree().bindings) {
    if (!binding.statement || binding.fault || binding.statement.get() == last) continue;
    const bool is_host_code =
        binding.kind == Binding::Kind::Function && binding.statement->decorators.empty();
    if (is_host_code || std::ranges::count(kernels, binding.name) > 0) continue;
    last = binding.statement.get();
    syntax::attach_comments(definitions.emplace_back(*last));
  }
  return definitions;
}

Statement without_fallback(Statement kernel) {
  for (Expression& decorator : kernel.decorators) {
    remove_option(decorator, "fallback");
    if (decorator.kind == Kind::Call && decorator.children.size() == 1)
      decorator = Expression(decorator.children[0]);
  }
  return kernel;
}

class Grafter {
 public:
  Grafter(const Subject& subject, const std::string& base, const std::string& current)
      : draft_(subject, base),
        current_(front::Module::from_text(subject.path, current)),
        own_(definitions_in(draft_.module())) {
    imports_math_ = std::ranges::count(current_.tree().bindings, "math", &Binding::module) > 0;
    for (Statement& each : definitions_in(current_)) {
      if (!is_among(own_, each)) added_.push_back(std::move(each));
    }
  }

  std::string run(const std::string& reply) {
    const syntax::File file = syntax::read_file("reply.py", reply);
    const std::vector<Section> known = syntax::outline(current_.tree().source);
    for (const Section& section : syntax::outline(file.source)) {
      const auto is_same = [&](const Section& each) { return each.same_code(section); };
      const auto defines_kernel = [&](const Binding& each) {
        return each.name == draft_.subject().kernel && is_within(section, each.span);
      };
      if (std::ranges::none_of(known, is_same) ||
          std::ranges::any_of(file.bindings, defines_kernel))
        take(file, section);
    }
    if (!kernel_) {
      throw UserError(FindingKind::Usage, {},
                      text("the reply does not define `{}`", draft_.subject().kernel),
                      "write the whole kernel, under `@pv.kernel`");
    }
    keep_what_is_used();
    check_meanings();
    rename_apart();
    return assembled();
  }

 private:
  static bool is_among(const Block& definitions, Statement definition) {
    const auto bare = [](Statement each) {
      each.comments.clear();
      each.trailing_comment.clear();
      return print(each);
    };
    return std::ranges::count(definitions, bare(std::move(definition)), bare) > 0;
  }

  void take(const syntax::File& file, const Section& section) {
    const std::string code =
        join(section.tokens, " ", [](const syntax::Token& each) { return std::string(each.text); });
    if (code == "import pavo as pv " ||
        (section.tokens.size() == 2 && is_docstring(section.tokens[0])))
      return;
    if (code == "import math ") {
      imports_math_ = true;
      return;
    }
    Statement definition = only_definition(file, section);
    if (writes(definition).contains(draft_.subject().kernel)) {
      check_kernel(definition, draft_.kernel);
      kernel_ = without_fallback(std::move(definition));
      return;
    }
    check_definition(definition);
    if (overlap(writes(definition), fresh_names_))
      throw Forbidden(section.span, "this name is defined twice");
    fresh_names_.merge(writes(definition));
    std::erase_if(added_,
                  [&](const Statement& each) { return overlap(writes(each), writes(definition)); });
    added_.push_back(std::move(definition));
  }

  Names added_names() const {
    Names names;
    for (const Statement& each : added_) names.merge(writes(each));
    return names;
  }

  /// A definition of the user's that reads a changed one is copied, so that the original keeps it.
  void keep_what_is_used() {
    Block all = added_;
    for (const Statement& each : own_) {
      if (!std::ranges::includes(added_names(), writes(each))) all.push_back(each);
    }
    const Names used = reached_from(*kernel_, all);
    for (const Statement& each : added_) {
      if (overlap(writes(each), used) || !overlap(writes(each), fresh_names_)) continue;
      throw Forbidden(each.span, "the kernel does not use this, so the front end would skip it");
    }
    std::erase_if(added_, [&](const Statement& each) { return !overlap(writes(each), used); });
    for (size_t before = 0; before != added_.size();) {
      before = added_.size();
      for (const Statement& each : own_) {
        const Names names = added_names();
        if (!overlap(writes(each), used) || overlap(writes(each), names) ||
            !overlap(globals_of(each), names))
          continue;
        added_.push_back(each);
      }
    }
  }

  /// Each name must mean something to the front end, and be there when Python evaluates it.
  void check_meanings() const {
    Names visible = {"pv"};
    if (imports_math_) visible.insert("math");
    Names above = visible;
    const Names imported = reached_from(draft_.kernel, own_);
    for (const Binding& binding : draft_.module().tree().bindings) {
      const auto defines = [&](const Statement& each) {
        return writes(each).contains(binding.name);
      };
      if (!imported.contains(binding.name) && binding.module != "math" &&
          std::ranges::none_of(own_, defines))
        continue;
      visible.insert(binding.name);
      if (binding.span.line < draft_.kernel.span.line) above.insert(binding.name);
    }
    for (const std::string& name : added_names()) {
      visible.insert(name);
      above.erase(name);
    }
    Block all = added_;
    all.push_back(*kernel_);
    for (const Statement& each : all) {
      check_names(each, globals_of(each), visible, above);
      above.merge(writes(each));
    }
  }

  void rename_apart() {
    Replacements renamed;
    Names mentioned;
    for (const Section& section : syntax::outline(draft_.module().tree().source))
      mentioned.merge(section.names());
    Names own;
    for (const Statement& each : added_) syntax::collect_mentioned(each, own);
    syntax::collect_mentioned(*kernel_, own);
    for (const std::string& name : added_names()) {
      std::string other = name;
      for (int number = 2; mentioned.contains(other) || (other != name && own.contains(other));
           ++number)
        other = text("{}{}", name, number);
      mentioned.insert(other);
      if (other != name) renamed[name] = code("{}", other);
    }
    for (Statement& each : added_) substitute(each, renamed);
    substitute(*kernel_, renamed);
  }

  std::string assembled() {
    const Expression fallback = *option(draft_.decorator(), "fallback");
    const int line = draft_.kernel.span.line;
    draft_.kernel = *kernel_;
    set_option(draft_.decorator(), "fallback", fallback);
    const bool has_math = std::ranges::any_of(
        draft_.module().tree().bindings,
        [&](const Binding& each) { return each.name == "math" && each.span.line < line; });
    const bool uses_math = reached_from(*kernel_, added_).contains("math");
    std::string above = uses_math && !has_math ? "import math\n\n" : "";
    for (size_t i = 0; i < added_.size(); ++i) {
      const auto is_function = [&](size_t at) {
        return at == added_.size() || added_[at].kind == Statement::Kind::Define;
      };
      above += print(added_[i]) + (is_function(i) || is_function(i + 1) ? "\n\n" : "");
    }
    draft_.put_above(above);
    const Names names = added_names();
    draft_.reread();
    Block known = definitions_in(current_);
    known.push_back(function_named(current_, draft_.subject().kernel));
    for (const Statement& each : definitions_in(draft_.module())) {
      if (overlap(writes(each), names)) check_evaluated(draft_, each, known);
    }
    check_evaluated(draft_, draft_.kernel, known);
    return draft_.source();
  }

  Draft draft_;
  front::Module current_;
  Block own_;          ///< The user's definitions.
  Block added_;        ///< Those of this reply and of earlier ones.
  Names fresh_names_;  ///< What this reply defines.
  std::optional<Statement> kernel_;
  bool imports_math_ = false;
};

}  // namespace

Forbidden::Forbidden(Span span, std::string message)
    : UserError(FindingKind::Syntax, std::move(span), std::move(message),
                "write only the kernel, `@pv.inline` helpers that it calls, and constants made of "
                "numbers") {}

std::string excerpt(const Subject& subject, const std::string& source) {
  const Draft draft(subject, source);
  const Statement kernel = without_fallback(draft.kernel);
  const Names used = reached_from(kernel, definitions_in(draft.module()));
  std::string shown;
  for (const Section& section : syntax::outline(draft.module().tree().source)) {
    const auto is_used = [&](const Binding& each) {
      return is_within(section, each.span) && used.contains(each.name);
    };
    if (std::ranges::none_of(draft.module().tree().bindings, is_used)) continue;
    shown += text("{}{}", section.tokens[0].is("@") ? "\n" : "", section.source);
  }
  return shown + "\n" + print(kernel);
}

std::string graft(const Subject& subject, const std::string& base, const std::string& current,
                  const std::string& reply) {
  try {
    return Grafter(subject, base, current).run(reply);
  } catch (const NotApplicable& problem) {
    throw UserError(FindingKind::Usage, {}, text("the kernel cannot be used: {}", problem.what()));
  }
}

}  // namespace pavo::rewriting
