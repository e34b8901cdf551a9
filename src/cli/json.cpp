#include "cli/json.h"

#include <nlohmann/json.hpp>

namespace pavo::cli {
namespace {

using Json = nlohmann::ordered_json;

constexpr int format_version = 1;

std::string spell(const Json& json) {
  // Paths and source lines need not be UTF-8.
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

Json describe(const NamedIntegers& values) {
  Json json = Json::object();
  for (const auto& [name, value] : values) json[name] = value;
  return json;
}

Json describe(const Tally& tally) {
  return {{"proved", tally.proved}, {"refuted", tally.refuted}, {"undecided", tally.undecided}};
}

void add_place(Json& json, const Span& span) {
  if (span.file) json["file"] = span.file->path;
  if (span.line == 0) return;
  json["line"] = span.line;
  json["column"] = span.column;
}

void add_witness(Json& json, const Witness& witness) {
  json["shape"] = describe(witness.shape);
  if (!witness.scalars.empty()) json["scalars"] = describe(witness.scalars);
  for (const WitnessInput& input : witness.inputs) {
    Json elements = Json::array();
    for (const WitnessInput::Element& element : input.elements) {
      elements.push_back({{"index", element.index}, {"value", element.value}});
    }
    json["inputs"][input.tensor] = {{"fill", input.fill}, {"elements", elements}};
  }
  if (witness.blocks) json["blocks"] = *witness.blocks;
  json["item"] = witness.item;
  json["iteration"] = describe(witness.iteration);
  if (!witness.role.empty()) json["role"] = witness.role;
  if (witness.thread) json["thread"] = *witness.thread;
  json["element"] = witness.element;
  json["replayed"] = witness.replayed;
}

Json describe(const Finding& finding) {
  Json json = {{"kind", name(finding.kind)}};
  add_place(json, finding.span);
  json["message"] = finding.message;
  if (!finding.hint.empty()) json["hint"] = finding.hint;
  for (const Span* call = finding.span.caller.get(); call != nullptr; call = call->caller.get()) {
    add_place(json["callers"].emplace_back(Json::object()), *call);
  }
  if (finding.witness) add_witness(json, *finding.witness);
  json["trail"] = Json::array();
  for (const Note& note : finding.trail) {
    Json& entry = json["trail"].emplace_back(Json::object());
    add_place(entry, note.span);
    entry["note"] = note.text;
  }
  return json;
}

Json describe(const std::vector<Finding>& findings) {
  Json json = Json::array();
  for (const Finding& finding : findings) json.push_back(describe(finding));
  return json;
}

}  // namespace

std::string to_json(const pipeline::CheckResult& result) {
  Json kernels = Json::array();
  for (const auto& [file, report, pictures, instance, stand_in] : result.kernels) {
    Json by_kind = Json::object();
    for (const auto& [kind, tally] : report.obligations) {
      by_kind[std::string(name(kind))] = describe(tally);
    }
    kernels.push_back({{"name", report.kernel},
                       {"instance", instance},
                       {"analysed", stand_in.empty() ? report.kernel : stand_in},
                       {"trusted", report.trusted},
                       {"file", file},
                       {"verdict", name(report.verdict())},
                       {"obligations", describe(report.total())},
                       {"obligations_by_kind", by_kind},
                       {"findings", describe(report.findings)},
                       {"undecided", describe(report.undecided)},
                       {"advice", describe(report.advice)}});
  }
  return spell({{"version", format_version},
                {"verdict", name(result.verdict())},
                {"kernels", kernels},
                {"findings", describe(result.findings)}});
}

std::string to_json(const optimizer::Summary& summary, const std::string& output) {
  const optimizer::RunRecord& run = summary.record;
  return spell({{"version", format_version},
                {"run", run.id},
                {"kernel", run.kernel},
                {"output", output},
                {"measured", !run.card.empty()},
                {"card", run.card},
                {"winner", run.winner},
                {"plan", summary.winner.plan},
                {"microseconds", run.winner_microseconds},
                {"original_microseconds", run.original_microseconds},
                {"roofline_microseconds", summary.winner.roofline},
                {"attempts", summary.attempts},
                {"seconds", run.seconds},
                {"tokens", run.tokens}});
}

}  // namespace pavo::cli
