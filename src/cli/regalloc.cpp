#include "cli/regalloc.h"

#include <cstdio>
#include <ctime>
#include <filesystem>
#include <fstream>

#include "base/text.h"
#include "cli/options.h"
#include "regalloc/apply.h"
#include "regalloc/normal_text.h"
#include "regalloc/occupancy.h"
#include "regalloc/ptx.h"
#include "regalloc/scan.h"
#include "runtime/errors.h"
#include "runtime/files.h"

namespace pavo::cli {
namespace {

using namespace regalloc;
using regalloc::Function;  // And not the IR's.
using runtime::refuse;

std::shared_ptr<const SourceFile> source_at(const std::string& path) {
  return std::make_shared<SourceFile>(SourceFile{path, runtime::read_file(path)});
}

class Command {
 public:
  explicit Command(const RegallocOptions& options)
      : options_(options), extension_(std::filesystem::path(options.file).extension()) {
    check_flags();
    if (!options.output.empty()) output_.emplace(options.output);
    if (!options.pairs.empty()) {
      pairs_.open(options.pairs, std::ios::app);
      if (!pairs_) refuse(text("cannot write `{}`", options.pairs));
    }
    read();
  }

  int run() {
    if (emits("input")) return write(function().source->text);
    if (emits("normal")) return write(normal_text(function()));

    std::vector<AllocationReport> reports = judge();
    bool is_verified = true;
    for (const AllocationReport& report : reports) {
      is_verified &= report.outcome.allocation.has_value();
      if (!pairs_.is_open() || !report.outcome.allocation) continue;
      if (!(pairs_ << training_pair(function(), *report.outcome.allocation) << std::flush))
        refuse(text("cannot write `{}`", options_.pairs));
    }
    AllocationReport& first = reports[0];
    const bool is_proposed = options_.allocations.empty() && options_.proposer != "llvm";
    if (emits("asm") ? is_verified || is_proposed : emits("report") && kernel_ && is_proposed)
      first.comparison = backend().compare({replacement(first)});
    if (emits("report")) {
      write(options_.json ? to_json(function(), reports)
                          : join(reports, "", [&](auto& each) { return describe(each); }));
      return is_verified ? 0 : 1;
    }

    if (emits("asm") || !is_verified) std::fputs(describe(first).c_str(), stderr);
    if (first.comparison) return write(first.comparison->assembly);
    if (!is_verified) return 1;
    const Allocation& allocation = *first.outcome.allocation;
    return write(emits("mir") ? backend().applied({replacement(first)})
                              : regalloc::print(function(), allocation, Naming::Source));
  }

 private:
  bool emits(std::string_view what) const { return options_.emit == what; }
  const Function& function() const { return kernel_ ? kernel_->function : ptx_; }

  void check_flags() const {
    if (!is_one_of(extension_, {".mir", ".ll", ".hip", ".ptx"})) {
      refuse(text("cannot tell what is in `{}`", options_.file),
             "give machine IR as .mir, LLVM IR as .ll, HIP as .hip or PTX as .ptx; `pavo compile "
             "--emit hip` and `--emit ptx` make the last two from a kernel");
    }
    if (extension_ == ".ptx" && (emits("mir") || emits("asm") || options_.proposer == "llvm"))
      refuse("an allocation of PTX can only be verified and reported: ptxas makes its own");
    if (options_.json && !emits("report")) refuse("--json is only for the report");
    if (options_.allocations.size() > 1 && !emits("report"))
      refuse(text("--emit {} takes one allocation", options_.emit));
    if (!options_.pairs.empty() && (emits("input") || emits("normal")))
      refuse(text("--emit {} makes no allocation to export", options_.emit));
    std::vector<std::string> inputs = options_.allocations;
    inputs.push_back(options_.file);
    for (const std::string& input : inputs) {
      if (runtime::same_file(input, options_.output) || runtime::same_file(input, options_.pairs))
        refuse(text("`{}` is an input, and would be overwritten", input));
    }
    if (!options_.pairs.empty() && (options_.pairs == options_.output ||
                                    runtime::same_file(options_.pairs, options_.output))) {
      refuse("--export and --output name the same file");
    }
  }

  /// Made on demand: PTX and machine IR can be read and verified without LLVM.
  const Backend& backend() {
    if (backend_) return *backend_;
    const runtime::AmdTools tools = runtime::AmdTools::find();
    std::shared_ptr<const SourceFile> input = source_;
    if (extension_ == ".hip") {
      try {
        input = std::make_shared<SourceFile>(
            SourceFile{source_->path, tools.llvm_ir(source_->text, amd_architecture)});
      } catch (const runtime::ToolError& error) {
        throw runtime::ToolError(
            error.finding().message,
            "HIP is compiled with no headers: write `__attribute__((global))` and "
            "`__builtin_amdgcn_workitem_id_x()`, or give the .ll from `hipcc --cuda-device-only -S "
            "-emit-llvm`");
      }
    }
    return backend_.emplace(tools, input, extension_ == ".mir");
  }

  void read() {
    source_ = source_at(options_.file);
    if (extension_ == ".ptx") {
      ptx_ = read_ptx(source_, options_.kernel);
      return;
    }
    if (extension_ == ".mir") kernel_ = read_mir(source_, options_.kernel);
    if (options_.proposer == "llvm") {
      std::tie(kernel_, llvms_) = backend().own_allocation(options_.kernel);
    } else if (!kernel_) {
      kernel_ = read_mir(backend().before_allocation(), options_.kernel);
    }
  }

  AllocationReport judge(std::string source, Allocation allocation) const {
    AllocationReport report{std::move(source), {.attempts = 1}};
    const std::clock_t start = std::clock();
    report.violations = verify(function(), allocation);
    report.verifier_seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    if (report.violations.empty()) report.outcome.allocation = std::move(allocation);
    return report;
  }

  std::vector<AllocationReport> judge() const {
    std::vector<AllocationReport> reports;
    for (const std::string& path : options_.allocations)
      reports.push_back(judge(path, read_allocation(function(), source_at(path))));
    if (options_.proposer == "llvm") reports.push_back(judge("llvm", llvms_));
    if (!reports.empty()) return reports;
    const bool has_model = !options_.model.empty();
    return {{has_model ? options_.model : "search",
             allocate(function(),
                      has_model ? model_proposer(function(), options_) : searcher(function()),
                      options_.attempts)}};
  }

  Replacement replacement(const AllocationReport& report) const {
    const auto& allocation = report.outcome.allocation;
    return {function().name, allocation ? apply_allocation(*kernel_, *allocation) : "",
            "there is no other"};
  }

  std::string describe(const AllocationReport& report) const {
    std::string result;
    for (const Violation& violation : report.violations) {
      const Span span = line_span(function().source, violation.instruction->line);
      result += text("error[{}]: {}\n  --> {}:{}\n   | {}\n", name(violation.kind),
                     regalloc::describe(function(), violation, Naming::Source), span.file->path,
                     span.line, trimmed(span.file->line(span.line)));
    }
    result += text("{}: {}: ", function().name, report.source);
    if (const auto& allocation = report.outcome.allocation) {
      const PerBank<int> used = registers_used(function().machine, *allocation);
      const Bank second = kernel_ ? Bank::Accumulator : Bank::Predicate;
      result += text("verified, {} values in {} vector and {} {} registers, which allow {} {}\n",
                     allocation->size(), used[Bank::Vector], used[second],
                     kernel_ ? "accumulator" : "predicate", waves_allowed(function(), used),
                     kernel_ ? "waves a SIMD" : "warps a scheduler");
    } else {
      result += report.violations.empty() ? text("no allocation: {}\n", report.outcome.failure)
                                          : "rejected\n";
    }
    return report.comparison ? result + regalloc::describe(*report.comparison) : result;
  }

  int write(std::string_view contents) {
    if (output_) {
      output_->write(contents);
      output_->commit();
    } else {
      print(contents);
    }
    return 0;
  }

  const RegallocOptions& options_;
  std::string extension_;
  std::optional<runtime::PendingFile> output_;
  std::ofstream pairs_;
  std::shared_ptr<const SourceFile> source_;
  std::optional<Backend> backend_;
  std::optional<MachineKernel> kernel_;
  Function ptx_;
  Allocation llvms_;
};

}  // namespace

int run_regalloc(const RegallocOptions& options) { return Command(options).run(); }

}  // namespace pavo::cli
