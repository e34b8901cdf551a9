#include "validate/messages.h"

#include <algorithm>
#include <array>
#include <bit>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "ir/contract_difference.h"
#include "pipeline/identity.h"
#include "runtime/errors.h"

namespace pavo::validation {
namespace {

using Json = nlohmann::json;

constexpr std::array<std::string_view, 13> outcome_names = {
    "pending",    "no-code", "forbidden", "invalid", "contract",    "refuted", "undecided",
    "falls-back", "crashed", "timed-out", "wrong",   "implausible", "passed"};

std::string line_of(const Json& json) {
  // A comment in another encoding changes nothing that a worker looks at.
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

template <typename Read>
auto reading(const std::string& line, const Read& read) {
  try {
    return read(Json::parse(line));
  } catch (const Json::exception& error) {
    runtime::refuse(
        text("a message between the optimiser and a worker is damaged: {}", error.what()));
  }
}

}  // namespace

std::string_view name(Outcome outcome) { return outcome_names.at(static_cast<size_t>(outcome)); }

std::optional<Outcome> outcome_named(std::string_view name) {
  const auto* found = std::ranges::find(outcome_names, name);
  if (found == outcome_names.end()) return std::nullopt;
  return static_cast<Outcome>(found - outcome_names.begin());
}

Outcome outcome_of(const Finding& finding) {
  if (finding.message.starts_with(changed_contract)) return Outcome::Contract;
  return needs_witness(finding.kind) ? Outcome::Refuted : Outcome::Invalid;
}

std::string to_line(const Task& task) {
  // JSON has no infinities.
  std::vector<std::pair<int64_t, uint64_t>> scalars;
  for (const sim::Scalar& each : task.scalars)
    scalars.emplace_back(each.integer, std::bit_cast<uint64_t>(each.real));
  return line_of({{"build", pipeline::build_identity()},
                  {"path", task.path},
                  {"source", task.source},
                  {"kernel", task.kernel},
                  {"given", task.given},
                  {"target", task.target},
                  {"device", task.device},
                  {"dims", task.dims},
                  {"scalars", scalars},
                  {"inputs", task.inputs},
                  {"files", task.files},
                  {"root", task.root},
                  {"seconds_limit", task.seconds_limit}});
}

std::string to_line(const Job& job) {
  return line_of({{"id", job.id},
                  {"source", job.source},
                  {"steps", job.steps},
                  {"seed", job.seed},
                  {"is_final", job.is_final}});
}

std::string to_line(const Result& result) {
  return line_of({{"id", result.id},
                  {"outcome", name(result.outcome)},
                  {"message", result.message},
                  {"failed_step", result.failed_step},
                  {"microseconds", result.microseconds},
                  {"original_microseconds", result.original_microseconds},
                  {"roofline_microseconds", result.roofline_microseconds},
                  {"symptoms", result.symptoms},
                  {"advice", result.advice},
                  {"card", result.card},
                  {"target", result.target},
                  {"is_fatal", result.is_fatal}});
}

Task parse_task(const std::string& line) {
  return reading(line, [](const Json& json) {
    if (json.at("build") != pipeline::build_identity()) {
      runtime::refuse("a worker has another build of Pavo than the optimiser",
                      "install the same wheel on every machine");
    }
    Task task{json.at("path"),   json.at("source"), json.at("kernel"), json.at("given"),
              json.at("target"), json.at("device"), json.at("dims")};
    for (const Json& each : json.at("scalars")) {
      task.scalars.push_back({each.at(0), std::bit_cast<double>(each.at(1).get<uint64_t>())});
    }
    json.at("inputs").get_to(task.inputs);
    json.at("root").get_to(task.root);
    json.at("seconds_limit").get_to(task.seconds_limit);
    return task;
  });
}

Job parse_job(const std::string& line) {
  return reading(line, [](const Json& json) {
    return Job{json.at("id"), json.at("source"), json.at("steps"), json.at("seed"),
               json.at("is_final")};
  });
}

Result parse_result(const std::string& line) {
  return reading(line, [](const Json& json) {
    Result result{json.at("id"),
                  outcome_named(json.value("outcome", "")).value_or(Outcome::Crashed),
                  json.value("message", ""),
                  json.value("failed_step", -1),
                  json.value("microseconds", 0.0),
                  json.value("original_microseconds", 0.0),
                  json.value("roofline_microseconds", 0.0),
                  json.value("symptoms", std::vector<std::string>()),
                  json.value("advice", ""),
                  json.value("card", ""),
                  json.value("target", ""),
                  json.value("is_fatal", false)};
    if (json.contains("death")) result.death = json.at("death").get<int>();
    return result;
  });
}

}  // namespace pavo::validation
