#include "pipeline/compilation.h"

#include <algorithm>

#include "base/interruption.h"
#include "base/text.h"
#include "emit/device_code.h"
#include "lower/lower.h"
#include "pipeline/earlier_launches.h"
#include "pipeline/identity.h"
#include "runtime/amd_tools.h"
#include "runtime/digest.h"
#include "runtime/record.h"
#include "verify/verify.h"

namespace pavo::pipeline {
namespace {

using runtime::RecordReader;
using runtime::RecordWriter;

RecordWriter key_for(std::string_view stage, const Source& source, const Target& target) {
  RecordWriter key;
  // The paths are in an entry's messages and line information.
  key.string(stage).string(source.key).strings(source.paths).string(target.name);
  return key;
}

std::string encode(const Admission& admission) {
  RecordWriter record;
  record.integer(static_cast<int>(admission.verdict)).strings(admission.undecided);
  for (const Launch& launch : admission.launches) record.launch(launch);
  return record.bytes();
}

Admission decode_admission(std::string_view bytes) {
  RecordReader record(bytes);
  Admission admission{static_cast<Verdict>(record.integer()), record.strings()};
  for (Launch& launch : admission.launches) launch = record.launch();
  return admission;
}

std::string place_and_reason(const Finding& finding) {
  const Span& span = finding.span;
  const std::string place = span.file ? text("{}:{}: ", span.file->path, span.line) : "";
  return text("{}{}: {}", place, name(finding.kind), finding.message);
}

}  // namespace

Source::Source(const front::Module& module, const std::string& name,
               const front::Constants& constants) {
  if (module.is_program(name)) {
    program = std::make_shared<const tile::Program>(module.build_program(name, constants));
    kernel = {program->name, program->span, program->contract};
    identify(module, constants);
    add_launches();
    return;
  }
  kernel = module.build(name, constants);
  identify(module, constants);
  if (kernel.name != name) stands_in_for = name;
  if (kernel.fallback.empty()) return;
  Source other;
  other.kernel = module.build_fallback(kernel, constants);
  other.identify(module, constants);
  fallback = std::make_shared<const Source>(std::move(other));
}

void Source::add_launches() {
  for (Source launch = *this; launch.step < program->steps.size(); ++launch.step) {
    launch.kernel = program->steps[launch.step].kernel;
    launch.key = runtime::digest(text("{} {}", key, launch.step));
    launches.push_back(std::make_shared<const Source>(launch));
  }
}

void Source::identify(const front::Module& module, const front::Constants& constants) {
  const std::string& name = kernel.name;
  const front::Interface interface = module.interface(name);
  instance = interface.label(*interface.matching(constants).front());
  RecordWriter record;
  record.string(build_identity()).string(name).string(instance);
  for (const ConstantParameter& constant : kernel.contract.constants) {
    record.string(constant.name).integer(constant.value);
  }
  for (const auto& file : module.sources()) {
    record.string(file->text);
    paths.push_back(file->path);
  }
  key = runtime::digest(record.bytes());
}

bool falls_back_on(const tile::Kernel& kernel, const Target& target) {
  if (kernel.fallback.empty() || &target == &default_target()) return false;
  try {
    lower(kernel, target, Variant::General);
  } catch (const UserError& error) {
    return error.finding().kind == FindingKind::Resource;
  }
  return false;
}

Compilation::Compilation(std::shared_ptr<const Source> source, const Target& target)
    : source_(std::move(source)), target_(target) {}

const thread::Program& Compilation::program(Variant variant) {
  std::optional<thread::Program>& program = programs_.at(static_cast<size_t>(variant));
  if (!program) {
    // The first lowering builds tables, under the locks that guard statics.
    const auto unforked = delay_forks();
    program = lower(kernel(), target_, variant);
  }
  return *program;
}

Report Compilation::prove(const NamedIntegers& shape) {
  VerifyOptions options{shape};
  if (const auto& whole = source_->program) {
    if (!whole->steps[source_->step].builtin.empty()) return {};
    options.run_earlier_launches = launches_before(*whole, source_->step, target_);
  }
  return verify(kernel(), program(Variant::General), target_, options);
}

const Admission& Compilation::admit() {
  if (admission_) return *admission_;
  if (rejection_) throw UserError(*rejection_);
  const std::string key = key_for("admission", *source_, target_).bytes();
  if (const auto entry = cache_.load(key)) return admission_.emplace(decode_admission(*entry));

  const Report report = prove({});
  if (!report.findings.empty()) throw UserError(rejection_.emplace(report.findings.front()));
  Admission admission{report.verdict()};
  for (const Finding& finding : report.undecided) {
    admission.undecided.push_back(place_and_reason(finding));
  }
  for (const Variant variant : variants) {
    admission.launches.at(static_cast<size_t>(variant)) = program(variant).launch;
  }
  cache_.store(key, encode(admission));
  return admission_.emplace(std::move(admission));
}

bool Compilation::admit_shape(const NamedIntegers& shape) {
  RecordWriter key = key_for("shape", *source_, target_);
  for (const auto& [name, value] : shape) key.string(name).integer(value);
  if (const auto entry = cache_.load(key.bytes())) return *entry == name(Verdict::Proved);

  const Report report = prove(shape);
  for (const Finding& finding : report.findings) {
    // An assertion may well have nothing to apply to at one shape.
    if (finding.kind != FindingKind::Vacuous) throw UserError(finding);
  }
  cache_.store(key.bytes(), name(report.verdict()));
  return report.verdict() == Verdict::Proved;
}

std::string Compilation::device_source(Variant variant, bool line_info) {
  admit();
  const auto emit = target_.vendor == Vendor::Amd ? emit_hip : emit_cuda;
  return emit(kernel(), program(variant), target_, {.line_info = line_info});
}

runtime::DeviceCode Compilation::cached(
    Variant variant, bool line_info, const std::string& compiler,
    const std::function<runtime::DeviceCode(const std::string&)>& compile) {
  RecordWriter key = key_for("device code", *source_, target_);
  key.integer(static_cast<int>(variant)).integer(line_info ? 1 : 0).string(compiler);
  if (const auto entry = cache_.load(key.bytes())) {
    RecordReader record(*entry);
    return {record.string(), record.string(), record.strings()};
  }
  runtime::DeviceCode code = compile(device_source(variant, line_info));
  cache_.store(
      key.bytes(),
      RecordWriter().string(code.assembly).string(code.binary).strings(code.warnings).bytes());
  return code;
}

runtime::DeviceCode Compilation::device_code(Variant variant, bool line_info, int newest_cuda) {
  admit();
  if (target_.vendor == Vendor::Nvidia) {
    const runtime::Nvrtc nvrtc = [&] {
      const auto unforked = delay_forks();
      return runtime::Nvrtc::find(newest_cuda);
    }();
    return cached(variant, line_info, nvrtc.identity(), [&](const std::string& source) {
      const auto unforked = delay_forks();
      return nvrtc.compile(source, target_.name, line_info);
    });
  }
  const runtime::AmdTools tools = runtime::AmdTools::find();
  return cached(variant, false, tools.version(), [&](const std::string& source) {
    return assemble(tools, tools.assembly(source, target_.name));
  });
}

runtime::DeviceCode Compilation::assemble(const runtime::AmdTools& tools,
                                          std::string assembly) const {
  runtime::DeviceCode code{.binary = tools.code_object(assembly, target_.name)};
  if (const int bytes = runtime::amd_resources(assembly).scratch_bytes; bytes > 0) {
    code.warnings.push_back(
        text("registers spill: each thread uses {} bytes of scratch memory", bytes));
  }
  if (std::ranges::any_of(kernel().ops,
                          [](const tile::Op& op) { return op.as<tile::Print>() != nullptr; }))
    code.warnings.push_back(text("on {}, `pv.print` prints only in the simulator", target_.name));
  code.assembly = std::move(assembly);
  return code;
}

std::string undecided_warning(const std::string& kernel, const Admission& admission) {
  return text("`{}` is neither proved nor refuted:\n  {}", kernel,
              join(admission.undecided, "\n  "));
}

}  // namespace pavo::pipeline
