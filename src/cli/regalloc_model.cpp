// A language model as the proposer of allocations.
#include "base/text.h"
#include "cli/options.h"
#include "cli/regalloc.h"
#include "optimizer/model.h"
#include "regalloc/normal_text.h"
#include "regalloc/scan.h"

namespace pavo::cli {
namespace {

using optimizer::Reply;

constexpr double seconds_for_reply = 600;

/// The entries of the last block of code in a reply, or else of all of it, without the prose.
std::string entries_in(std::string_view reply) {
  const size_t close = reply.rfind("```");
  if (close != std::string_view::npos && close > 0) {
    const size_t open = reply.rfind("```", close - 1);
    if (open != std::string_view::npos) reply = reply.substr(open, close - open);
  }
  std::vector<std::string_view> entries;
  for (const std::string_view word : regalloc::words_of(reply)) {
    if (regalloc::contains(word, "=")) entries.push_back(regalloc::trimmed(word, "`.,;"));
  }
  return join(entries, " ");
}

}  // namespace

regalloc::Proposer model_proposer(const regalloc::Function& function,
                                  const RegallocOptions& options) {
  const auto fields = split_assignments(options.model_options, "--model-option");
  const auto model = std::make_shared<optimizer::Model>(
      optimizer::ModelOptions{options.model, options.model_url, {fields.begin(), fields.end()}});
  return [model, task = regalloc::normal_text(function), tokens = options.reply_tokens,
          last = std::string()](const std::string& complaint) mutable -> regalloc::Proposal {
    // Only the last mistake is shown, so the request does not grow.
    std::vector<optimizer::Message> messages = {{false, task}};
    if (!last.empty()) {
      messages.push_back({true, last});
      messages.push_back(
          {false, text("That is wrong:\n{}\nGive the whole allocation again.", complaint)});
    }
    const Reply reply = model->ask(std::string(regalloc::explanation_of_normal_text()), messages,
                                   tokens, seconds_for_reply);
    if (reply.kind == Reply::Kind::Truncated)
      return {.excuse = "the model's reply was cut short; raise --reply-tokens"};
    if (reply.kind != Reply::Kind::Text)
      return {.excuse = "the model could not be used: " + reply.text};
    last = entries_in(reply.text);
    return {last};
  };
}

}  // namespace pavo::cli
