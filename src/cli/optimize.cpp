// `pavo optimize`.
#include "optimizer/optimize.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "base/text.h"
#include "cli/json.h"
#include "cli/progress.h"
#include "cli/setup.h"
#include "optimizer/features.h"
#include "pipeline/check.h"
#include "rewrite/defaults.h"
#include "runtime/digest.h"
#include "runtime/errors.h"
#include "runtime/files.h"
#include "search/estimate.h"

namespace pavo::cli {
namespace {

constexpr int most_default_workers = 8;
constexpr double bytes_for_workers = 32e9;
/// A worker holds the inputs, what came back of them, and three copies of the outputs.
constexpr double copies_in_a_worker = 3;

/// The file with its byte order mark, which the front end drops, and its own line endings.
std::string in_style_of(const std::string& path, const std::string& original,
                        const std::string& source) {
  const std::string mark = "\xEF\xBB\xBF";
  std::error_code error;
  // A pipe cannot be read twice.
  const bool has_mark =
      std::filesystem::is_regular_file(path, error) && runtime::read_file(path).starts_with(mark);
  std::string styled = has_mark ? mark : "";
  const size_t first_end = original.find('\n');
  const bool uses_returns =
      first_end != std::string::npos && first_end > 0 && original[first_end - 1] == '\r';
  for (const char each : source) {
    if (each == '\n' && uses_returns && !styled.ends_with('\r')) styled += '\r';
    styled += each;
  }
  return styled;
}

validation::Task task_for(const Options& options, Setup& setup) {
  const std::string& name = setup.kernel.definition().name;
  const Target* target = chosen_target(options);
  validation::Task task{options.files.front(),
                        rewriting::with_defaults(setup.module, name, setup.constants),
                        name,
                        setup.constants,
                        target != nullptr ? std::string(target->name) : "",
                        options.device,
                        setup.workload.dims,
                        setup.workload.scalars};
  task.seconds_limit = options.timeout;
  const auto shipped = [&](const std::string& path) {
    return options.ray.empty()
               ? path
               : task.files.emplace_back(std::filesystem::absolute(path).lexically_normal());
  };
  for (const auto& source : setup.module.sources()) {
    const std::string path = shipped(source->path);
    if (source == setup.module.sources().front()) task.path = path;
  }
  for (const auto& [tensor, path] : split_assignments(options.inputs, "--input"))
    task.inputs[tensor] = shipped(path);
  return task;
}

/// All that decides the times of a run's candidates, but for the card.
std::string key_for(const validation::Task& task, Setup& setup, const std::string& title) {
  std::string all = title + task.source;
  for (const auto& [name, value] : task.given) all += text(" {}={}", name, value);
  for (const auto& source : setup.module.sources())
    all += source->path == setup.module.sources().front()->path ? "" : source->text;
  for (const auto& tensor : setup.workload.tensors) {
    if (tensor) all += runtime::digest({tensor->bytes.data(), tensor->bytes.size()});
  }
  return runtime::digest(all);
}

int default_workers(const tile::Kernel& kernel, const NamedIntegers& integers) {
  cpu_set_t cores;
  const int available = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
  const double memory =
      std::min(bytes_for_workers, 0.5 * sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  const double fitting =
      memory / (copies_in_a_worker * search::demand_of(kernel, integers).bytes + 1);
  return std::max(
      1, static_cast<int>(std::min<double>({most_default_workers, available - 1.0, fitting})));
}

optimizer::Request request_for(const Options& options, Setup& setup) {
  const runtime::Signature& signature = setup.kernel.signature();
  const tile::Kernel& kernel = setup.kernel.definition();
  optimizer::Request request{task_for(options, setup)};
  const runtime::Call call = setup.workload.solved_call(signature);
  request.integers = signature.integers(call);
  for (int i = 0; i < std::ssize(kernel.contract.tensors); ++i) {
    const TensorParameter& tensor = kernel.contract.tensors[i];
    const int64_t row = setup.kernel.row_length({}, i, signature.shape_of(call, i));
    if (row != runtime::padded_row_length(tensor.dtype, row)) request.unaligned.insert(tensor.name);
  }
  const std::string title = setup.launch_title();
  request.record = {.key = key_for(request.task, setup, title),
                    .kernel = kernel.name,
                    .title = title,
                    .family = join(optimizer::features_of(kernel, default_target()), " ")};
  request.recipes = recipes_of(options);
  request.archive = archive_of(options);
  request.resumes = options.resume;
  request.seed = options.seed;
  request.limits = {options.budget, options.attempts};
  request.workers = options.workers > 0 || !options.ray.empty()
                        ? options.workers
                        : default_workers(kernel, request.integers);
  request.ray_address = options.ray;
  request.rewrites = !options.model_only;
  if (!options.model.empty()) {
    const auto fields = split_assignments(options.model_options, "--model-option");
    request.model = {options.model, options.model_url, {fields.begin(), fields.end()}};
  }
  request.agent_limits = {options.tokens, options.reply_tokens, options.repairs};
  request.progress = live_progress(options.json);
  return request;
}

/// Nothing needs tidying: the archive has every attempt, and the workers die with this process.
void stop_search(int number) {
  constexpr std::string_view message = "\ninterrupted; go on with --resume\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, message.data(), message.size());
  std::signal(number, SIG_DFL);
  std::raise(number);
}

/// Ctrl-C waits for this, or it would leave an unfinished file beside the output.
void write_whole(runtime::PendingFile& file, const std::string& contents) {
  sigset_t held;
  sigset_t before;
  sigemptyset(&held);
  sigaddset(&held, SIGINT);
  sigprocmask(SIG_BLOCK, &held, &before);
  file.write(contents);
  file.commit();
  sigprocmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace

int optimize(const Options& options) {
  Setup setup(options);
  if (setup.module.is_program(setup.kernel.definition().name)) {
    runtime::refuse("`pavo optimize` takes a kernel, and this is a program",
                    "make one of its launches a @pv.kernel, and optimise that");
  }
  // The kernel's own file may be rewritten in place, but not one of its helpers'.
  if (!runtime::same_file(options.files.front(), options.output))
    protect_sources(setup.module, options.output);
  const std::string archive = std::filesystem::absolute(archive_of(options)).lexically_normal();
  if (archive == std::filesystem::absolute(options.output).lexically_normal())
    runtime::refuse("the output would overwrite the archive");
  runtime::PendingFile file(options.output);
  // A wrong kernel's counterexample comes before any worker is started.
  setup.kernel.admit({});

  const std::string& name = setup.kernel.definition().name;
  for (const std::string& other : setup.module.kernel_names()) {
    if (other == name || pipeline::fallback_if_valid(setup.module, other) != name) continue;
    runtime::refuse(text("`{}` is the fallback of `{}`, so it must stay as it is", name, other),
                    text("optimise `{}`, or a copy of this kernel", other));
  }
  const optimizer::Request request = request_for(options, setup);
  if (request.task.source != setup.module.sources().front()->text)
    warn("the values of -D become the defaults in the result");
  // A shell has its background jobs ignore Ctrl-C.
  if (std::signal(SIGINT, stop_search) == SIG_IGN) std::signal(SIGINT, SIG_IGN);
  const optimizer::Summary summary = optimizer::optimize(request);
  write_whole(file, in_style_of(options.files.front(), request.task.source, summary.winner.source));
  print(options.json ? to_json(summary, options.output) : conclusion(summary, options.output));
  if (summary.model_failure) {
    runtime::refuse("the model could not be used: " + *summary.model_failure,
                    "the best kernel without it was written; go on with --resume");
  }
  return 0;
}

}  // namespace pavo::cli
