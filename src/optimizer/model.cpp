#include "optimizer/model.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "runtime/errors.h"

namespace pavo::optimizer {
namespace {

using Json = nlohmann::json;

constexpr std::array<std::string_view, 6> kind_names = {"text",     "truncated", "refused",
                                                        "overflow", "busy",      "failed"};

std::string line_of(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

Reply read_reply(Child& bridge) {
  const Json json = Json::parse(bridge.receive().value_or(""), nullptr, false);
  if (!json.is_object()) return {Reply::Kind::Failed, "the process that calls the model has ended"};
  const auto* kind = std::find(kind_names.begin(), kind_names.end() - 1, json.value("kind", ""));
  return {static_cast<Reply::Kind>(kind - kind_names.begin()), json.value("text", ""),
          json.value("tokens", int64_t{0})};
}

}  // namespace

Model::Model(const ModelOptions& options)
    : bridge_(python_command("pavo._bridges.model", "--model")) {
  bridge_.send(line_of({{"name", options.name}, {"url", options.url}, {"fields", options.fields}}));
  if (const Reply greeting = read_reply(bridge_); greeting.kind != Reply::Kind::Text)
    runtime::refuse(greeting.text);
}

Reply Model::ask(const std::string& system, const std::vector<Message>& messages,
                 int64_t most_tokens, double seconds) {
  Json turns = Json::array();
  for (const Message& message : messages) {
    turns.push_back(
        {{"role", message.is_models ? "assistant" : "user"}, {"content", message.text}});
  }
  bridge_.send(line_of({{"system", system},
                        {"messages", turns},
                        {"most_tokens", most_tokens},
                        {"seconds", seconds}}));
  if (!Child::any_ready(std::array{&bridge_}, seconds))
    return {Reply::Kind::Busy, "the time ran out before it answered"};
  return read_reply(bridge_);
}

}  // namespace pavo::optimizer
