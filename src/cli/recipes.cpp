// `pavo recipes`, `pavo rewrite` and `pavo docs`.
#include <filesystem>
#include <sstream>

#include "base/text.h"
#include "cli/setup.h"
#include "optimizer/archive.h"
#include "optimizer/plan.h"
#include "optimizer/resources.h"
#include "pipeline/check.h"
#include "runtime/errors.h"
#include "runtime/files.h"

namespace pavo::cli {

std::vector<optimizer::Recipe> recipes_of(const Options& options) {
  std::vector<std::string> folders;
  std::istringstream listed{std::string(runtime::environment("PAVO_RECIPES"))};
  for (std::string folder; std::getline(listed, folder, ':');) {
    if (!folder.empty()) folders.push_back(folder);
  }
  folders.insert(folders.end(), options.recipes.begin(), options.recipes.end());
  return optimizer::load_recipes(folders);
}

std::string archive_of(const Options& options) {
  return options.archive.empty() ? optimizer::Archive::default_path() : options.archive;
}

int recipes(const Options& options) {
  const std::vector<optimizer::Recipe> all = recipes_of(options);
  if (!options.topic.empty()) {
    const optimizer::Recipe& recipe = recipe_named(all, options.topic);
    print(recipe.described(true));
    for (size_t i = 0; recipe.rewrite != nullptr && i < recipe.settings.size(); ++i) {
      print(text("{}pavo rewrite FILE {}\n", i == 0 ? "\n" : "",
                 optimizer::Step{&recipe, recipe.settings[i]}.spelt()));
    }
    return 0;
  }
  for (const optimizer::Recipe& recipe : all) {
    print(
        text("{} {:<19} {}\n", recipe.rewrite != nullptr ? '*' : ' ', recipe.name, recipe.summary));
  }
  print("\n`pavo recipes NAME` shows one, and `pavo rewrite` applies those with a star.\n");
  return 0;
}

int rewrite(const Options& options) {
  const std::vector<optimizer::Recipe> all = recipes_of(options);
  const front::Module module = front::Module::from_file(options.files.front());
  const rewriting::Subject subject{options.files.front(),
                                   pipeline::select_kernel(module, options.kernel),
                                   constants_of(options), &target_or_default(options)};
  if (!runtime::same_file(subject.path, options.output)) protect_sources(module, options.output);
  std::string source = module.sources().front()->text;
  for (const std::string& word : options.steps) {
    const optimizer::Step step = parse_step(all, word);
    try {
      source = rewriting::apply(*step.recipe->rewrite, step.setting, subject, source);
    } catch (const rewriting::NotApplicable& problem) {
      const std::vector<std::string>& needs = step.recipe->needs;
      runtime::refuse(text("`{}` does not apply to `{}`: {}", step.recipe->name, subject.kernel,
                           problem.what()),
                      needs.empty() ? "" : "it may need these first: " + join(needs));
    }
    const front::Module result = front::Module::from_text(subject.path, source);
    pipeline::Compilation compilation(
        std::make_shared<pipeline::Source>(result, subject.kernel, subject.given), *subject.target);
    try {
      if (compilation.admit().verdict != Verdict::Proved)
        warn(text("after `{}`, {}", word, undecided_warning(subject.kernel, compilation.admit())));
    } catch (const UserError& error) {
      Finding finding = error.finding();
      finding.trail.push_back(
          {{}, text("this is the kernel after `{}`, which was not written", word)});
      throw UserError(finding);
    }
  }
  options.output.empty() ? print(source) : runtime::replace_file(options.output, source);
  return 0;
}

int docs(const Options& options) {
  std::string listing;
  std::vector<std::string> names;
  for (const auto& [path, contents] : optimizer::resources()) {
    if (!path.starts_with("docs/")) continue;
    const std::string& name = names.emplace_back(std::filesystem::path(path).stem());
    if (options.topic == name || options.topic == name + ".md") {
      print(contents);
      return 0;
    }
    listing += text("{:<13} {}\n", name, contents.substr(2, contents.find('\n') - 2));
  }
  if (!options.topic.empty())
    runtime::refuse(text("the manual has no page `{}`", options.topic), "it has " + join(names));
  print(listing + "\n`pavo docs PAGE` prints one.\n");
  return 0;
}

}  // namespace pavo::cli
