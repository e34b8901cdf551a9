#include "search/choices.h"

#include <algorithm>

#include "base/text.h"
#include "runtime/errors.h"

namespace pavo::search {
namespace {

constexpr size_t most_candidates = 100'000;

/// Everything in a contract that a constant can change, as one list.
class Terms {
 public:
  explicit Terms(const Contract& contract) {
    for (const TensorParameter& tensor : contract.tensors) {
      list.emplace_back(static_cast<int>(tensor.dtype));
      list.insert(list.end(), tensor.shape.begin(), tensor.shape.end());
    }
    for (const Requirement& requirement : contract.requirements) {
      add(requirement.binders, requirement.condition, {});
    }
    for (const TensorTag& tag : contract.tags) add(tag.cases);
    for (const Promise& promise : contract.promises) {
      add(promise.cases);
      if (const auto& terms = promise.terms) add(terms->binders, terms->condition, terms->fields);
    }
  }

  Exprs list;

 private:
  void add(const std::vector<TagCase>& cases) {
    for (const TagCase& each : cases) add({}, each.condition, each.fields);
  }

  void add(const std::vector<Binder>& binders, const Expr& condition,
           const std::vector<Field>& fields) {
    for (const Binder& binder : binders) list.insert(list.end(), {binder.start, binder.stop});
    list.push_back(condition);
    for (const Field& field : fields) list.insert(list.end(), {field.id, field.value});
  }
};

/// The offset `characters` further on.
size_t advance(std::string_view source, size_t offset, int characters) {
  for (; characters > 0 && offset < source.size(); --characters) {
    do {
      ++offset;
    } while (offset < source.size() && (source[offset] & 0xC0) == 0x80);
  }
  return offset;
}

void replace_default(std::string& source, const Span& span, int64_t value) {
  size_t line = 0;
  for (int number = 1; number < span.line; ++number) line = source.find('\n', line) + 1;
  const size_t start = advance(source, line, span.column - 1);
  const size_t length = advance(source, start, span.length) - start;
  const std::string old = source.substr(start, length);
  const bool is_bool = old == "True" || old == "False";
  source.replace(start, length, is_bool ? (value != 0 ? "True" : "False") : std::to_string(value));
}

}  // namespace

std::vector<front::Constants> enumerate_choices(const Contract& contract,
                                                const front::Constants& fixed) {
  front::Constants original = fixed;
  for (const ConstantParameter& each : contract.constants) original[each.name] = each.value;
  std::vector<std::pair<int, front::Constants>> found = {{0, original}};
  for (const ConstantParameter& constant : contract.constants) {
    if (fixed.contains(constant.name)) continue;
    const size_t before = found.size();
    for (const int64_t choice : constant.choices) {
      for (size_t i = 0; i < before && choice != constant.value; ++i) {
        auto [changes, values] = found[i];
        values[constant.name] = choice;
        found.emplace_back(changes + 1, std::move(values));
      }
      if (found.size() <= most_candidates) continue;
      runtime::refuse(text("the constants have more than {} combinations", most_candidates),
                      "fix some of them with -D", constant.span);
    }
  }
  std::stable_sort(found.begin(), found.end(),
                   [](const auto& a, const auto& b) { return a.first < b.first; });
  std::vector<front::Constants> candidates;
  for (auto& [changes, values] : found) candidates.push_back(std::move(values));
  return candidates;
}

bool same_contract(const Contract& first, const Contract& second) {
  return first.fields == second.fields && Terms(first).list == Terms(second).list;
}

std::string with_defaults(const front::Module& module, const std::string& kernel,
                          const front::Constants& values) {
  const SourceFile& file = *module.sources().front();
  const tile::Kernel wanted = module.build(kernel, values);
  const auto defaults_in = [&](const std::string& source, const front::Constants& others) {
    return front::Module::from_text(file.path, source).build(kernel, others).contract.constants;
  };
  std::string source = file.text;
  // From the last, so that the earlier spans stay where they are.
  for (size_t i = wanted.contract.constants.size(); i-- > 0;) {
    const ConstantParameter& constant = wanted.contract.constants[i];
    if (constant.default_span.line == 0) continue;
    front::Constants others = values;
    others.erase(constant.name);
    try {
      // A default that is right keeps its spelling, such as the name of a module constant.
      if (defaults_in(file.text, others)[i].value == constant.value) continue;
    } catch (const UserError&) {
      // The old default does not go with the other new values, so it is not the right one.
    }
    replace_default(source, constant.default_span, constant.value);
    try {
      if (defaults_in(source, others)[i].value == constant.value) continue;
    } catch (const UserError&) {
      // Refused below, at the default as the user wrote it.
    }
    runtime::refuse(text("cannot rewrite the default of `{}` to {}", constant.name, constant.value),
                    "write the default on one line", constant.default_span);
  }
  return source;
}

}  // namespace pavo::search
