// Reads a recipe's TOML.
#include <toml++/toml.h>

#include <algorithm>
#include <filesystem>

#include "front/suggest.h"
#include "optimizer/features.h"
#include "optimizer/recipe.h"
#include "runtime/errors.h"
#include "syntax/lexer.h"

namespace pavo::optimizer {
namespace {

constexpr int64_t format_version = 1;

class Reader {
 public:
  Reader(const std::string& path, const std::string& contents)
      : file_(syntax::make_source(path, contents)) {
    try {
      table_ = toml::parse(file_->text);
    } catch (const toml::parse_error& error) {
      runtime::refuse(text("this is not TOML: {}", error.description()), {},
                      span_of(error.source()));
    }
  }

  Recipe read() {
    const toml::node& version = required("version");
    if (version.value<int64_t>() != format_version) {
      fail(version, text("this Pavo reads recipes of version {}", format_version),
           "a later one may read this");
    }
    Recipe recipe{std::filesystem::path(file_->path).stem(), {file_, 1, 1, 1}};
    const auto is_odd = [](unsigned char each) {
      return std::isalnum(each) == 0 && each != '_' && each != '-';
    };
    if (std::ranges::any_of(recipe.name, is_odd))
      fail(table_, "a recipe's file is named with letters, digits, `_` and `-`");
    recipe.summary = string("summary");
    recipe.when = string("when");
    recipe.features = words("features", with_negations(feature_names()));
    recipe.cures = words("cures", symptom_names());
    recipe.invariants = string("invariants");
    recipe.pitfalls = words("pitfalls", {});
    recipe.before = string("before");
    recipe.after = string("after");
    recipe.needs = words("needs", {});
    recipe.follows = words("follows", {});
    read_rewrite(recipe);
    for (const auto& [key, value] : table_) {
      const std::string name(key.str());
      if (std::ranges::count(keys_, name) > 0) continue;
      runtime::refuse(text("a recipe has no key `{}`", name),
                      front::suggest(name, keys_, "it has " + join(keys_)), span_of(key.source()));
    }
    return recipe;
  }

 private:
  static std::vector<std::string> with_negations(std::vector<std::string> names) {
    for (size_t i = 0, count = names.size(); i < count; ++i) names.push_back("no " + names[i]);
    return names;
  }

  Span span_of(const toml::source_region& region) const {
    return {file_, static_cast<int>(region.begin.line), static_cast<int>(region.begin.column), 1};
  }

  [[noreturn]] void fail(const toml::node& node, std::string message, std::string hint = {}) const {
    runtime::refuse(std::move(message), std::move(hint), span_of(node.source()));
  }

  const toml::node* optional(const std::string& key) {
    keys_.push_back(key);
    return table_.get(key);
  }

  const toml::node& required(const std::string& key) {
    const toml::node* node = optional(key);
    if (node == nullptr)
      fail(table_, text("this recipe lacks `{}`", key), "see `pavo docs recipes`");
    return *node;
  }

  template <typename Value>
  Value as(const toml::node& node, const std::string& key, const char* kind) const {
    const std::optional<Value> value = node.value<Value>();
    if (!value) fail(node, text("`{}` must be {}", key, kind));
    return *value;
  }

  std::string string(const std::string& key) {
    return as<std::string>(required(key), key, "a string");
  }

  const toml::array& list(const std::string& key) {
    static const toml::array none;
    const toml::node* node = optional(key);
    if (node != nullptr && !node->is_array()) fail(*node, text("`{}` must be a list", key));
    return node != nullptr ? *node->as_array() : none;
  }

  /// Any will do if none are `allowed`.
  std::vector<std::string> words(const std::string& key, const std::vector<std::string>& allowed) {
    std::vector<std::string> found;
    for (const toml::node& item : list(key)) {
      const std::string& word = found.emplace_back(as<std::string>(item, key, "a list of strings"));
      if (allowed.empty() || std::ranges::count(allowed, word) > 0) continue;
      fail(item, text("`{}` cannot have \"{}\"", key, word), "it may have " + join(allowed));
    }
    return found;
  }

  void read_rewrite(Recipe& recipe) {
    if (const toml::node* node = optional("rewrite")) {
      recipe.rewrite = rewriting::rewrite_named(as<std::string>(*node, "rewrite", "a string"));
      if (recipe.rewrite == nullptr)
        fail(*node, "there is no such rewrite", "leave it out, and a model applies the recipe");
    }
    for (const toml::node& item : list("settings")) {
      if (!item.is_table() || recipe.rewrite == nullptr)
        fail(item, "`settings` is a list of tables, for a `rewrite`");
      Setting& setting = recipe.settings.emplace_back();
      for (const auto& [knob, value] : *item.as_table()) {
        setting[std::string(knob.str())] =
            as<int64_t>(value, std::string(knob.str()), "an integer");
      }
      rewriting::check_setting(*recipe.rewrite, setting, span_of(item.source()));
    }
    if (recipe.settings.empty()) {
      recipe.settings.emplace_back();
      if (recipe.rewrite != nullptr) rewriting::check_setting(*recipe.rewrite, {}, recipe.span);
    }
    if (const toml::node* node = optional("gain")) {
      recipe.gain = as<double>(*node, "gain", "a number");
      if (!(recipe.gain >= 0.5 && recipe.gain <= 2)) fail(*node, "`gain` must be from 0.5 to 2");
    }
    if (const toml::node* node = optional("tried_first"))
      recipe.is_tried_first = as<bool>(*node, "tried_first", "true or false");
    if (const toml::node* node = optional("only_prepares"))
      recipe.only_prepares = as<bool>(*node, "only_prepares", "true or false");
  }

  std::shared_ptr<const SourceFile> file_;
  toml::table table_;
  std::vector<std::string> keys_;
};

}  // namespace

Recipe parse_recipe(const std::string& path, const std::string& contents) {
  return Reader(path, contents).read();
}

}  // namespace pavo::optimizer
