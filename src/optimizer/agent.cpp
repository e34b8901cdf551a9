#include "optimizer/agent.h"

#include <algorithm>

#include "optimizer/features.h"
#include "optimizer/prompts.h"
#include "rewrite/fallback.h"
#include "rewrite/graft.h"

namespace pavo::optimizer {
namespace {

constexpr int64_t planning_tokens = 4096;
constexpr int64_t least_reply_tokens = 64;
/// Code has about three characters a token, so this errs towards stopping early.
constexpr int64_t characters_a_token = 3;
constexpr int rounds_between_critiques = 3;
constexpr int most_rounds_without_code = 3;
constexpr size_t longest_guidance = 4000;

struct Conversation {
  std::string system;
  std::vector<Message> messages;
};

/// Ends the loop. A failure is an error; anything else is only worth a warning.
struct Stop {
  std::string reason;
  bool is_failure = false;
};

class Agent {
 public:
  Agent(Run& run, Model& model, Lowerer& lowerer, const std::vector<Recipe>& recipes,
        const AgentLimits& limits, uint64_t seed)
      : run_(run),
        model_(model),
        lowerer_(lowerer),
        recipes_(recipes),
        limits_(limits),
        random_(seed + run.attempts().size()) {}

  void loop() {
    int uncriticised = 0;
    for (int without_code = 0; run_.may_go_on();) {
      without_code = round() ? 0 : without_code + 1;
      if (without_code == most_rounds_without_code)
        throw Stop{text("it gave no code in {} rounds", without_code)};
      if (++uncriticised < rounds_between_critiques && run_.may_go_on()) continue;
      criticise();
      uncriticised = 0;
    }
  }

 private:
  /// The request is made again with less detail while it overflows.
  Reply ask(const std::function<Conversation()>& make, int64_t most_tokens) {
    while (true) {
      const Conversation request = make();
      int64_t characters = std::ssize(request.system);
      for (const Message& message : request.messages) characters += std::ssize(message.text);
      const int64_t left = limits_.tokens - run_.record().tokens - characters / characters_a_token;
      if (left < least_reply_tokens)
        throw Stop{text("the budget of {} tokens is spent", limits_.tokens)};
      if (run_.seconds_left() <= 0) throw Stop{};
      const Reply reply =
          model_.ask(request.system, request.messages,
                     std::min({left, most_tokens, limits_.reply_tokens}), run_.seconds_left());
      const bool was_answered = reply.kind <= Reply::Kind::Refused;
      run_.record().tokens += reply.tokens > 0 || !was_answered
                                  ? reply.tokens
                                  : (characters + std::ssize(reply.text)) / characters_a_token;
      run_.save();
      if (was_answered) return reply;
      if (reply.kind != Reply::Kind::Overflow)
        throw Stop{reply.text, reply.kind == Reply::Kind::Failed};
      if (detail_ == Detail::Least)
        throw Stop{"the kernel does not fit its context: " + reply.text, true};
      detail_ = static_cast<Detail>(static_cast<int>(detail_) - 1);
      limits_.reply_tokens =
          std::max(limits_.reply_tokens / 2, std::min(limits_.reply_tokens, planning_tokens / 2));
    }
  }

  std::set<std::string> applied_to(const Attempt& attempt) const {
    const bool goes_on = attempt.author == "model" || attempt.author == "repair";
    std::set<std::string> names =
        goes_on ? applied_to(run_.attempts()[attempt.parent]) : std::set<std::string>();
    for (const std::string& word : words_of(attempt.plan))
      names.insert(word.substr(0, word.find(':')));
    return names;
  }

  std::vector<const Recipe*> plan(const Situation& situation) {
    const rewriting::Subject& subject = lowerer_.subject();
    const tile::Kernel kernel = front::Module::from_text(subject.path, situation.attempt.source)
                                    .build(subject.kernel, subject.given);
    const std::vector<Trajectory> trajectories = run_.archive().trajectories();
    const Ranking ranking =
        rank_recipes(recipes_, features_of(kernel, *subject.target), applied_to(situation.attempt),
                     situation.attempt.symptoms, trajectories);
    if (ranking.empty()) return {};
    const auto request = [&] {
      return Conversation{planning_system(),
                          {{false, planning_prompt(situation, ranking, run_.archive().guidance(),
                                                   trajectories, detail_)}}};
    };
    const Reply reply = ask(request, planning_tokens);
    return select_recipes(reranked(ranking, reply.kind == Reply::Kind::Refused ? "" : reply.text),
                          random_);
  }

  /// Fills in the attempt's source, or else its outcome.
  void read_reply(const Reply& reply, const std::string& current, Attempt& attempt) {
    const rewriting::Subject& subject = lowerer_.subject();
    const std::optional<std::string> code =
        reply.kind == Reply::Kind::Text ? code_in(reply.text, subject.kernel) : std::nullopt;
    attempt.outcome = Outcome::NoCode;
    attempt.message =
        reply.kind == Reply::Kind::Refused ? "the model refused: " + reply.text
        : reply.kind == Reply::Kind::Truncated
            ? "the reply was cut off at its limit of tokens; leave out all but the code"
            : text("the reply has no code block that defines `{}`", subject.kernel);
    if (!code) return;
    attempt.source = *code;
    try {
      attempt.draft = rewriting::graft(subject, lowerer_.base(), current, *code);
      attempt.source = rewriting::pinned(subject, attempt.draft);
      attempt.outcome = Outcome::Pending;
      attempt.message.clear();
    } catch (const rewriting::Forbidden& error) {
      attempt.outcome = Outcome::Forbidden;
      attempt.message = error.what();
    } catch (const UserError& error) {
      attempt.outcome = validation::outcome_of(error.finding());
      attempt.message = error.what();
    }
  }

  /// One trajectory. Returns whether any of its replies had code.
  bool round() {
    const Attempt& base = run_.best();
    const Situation situation{run_.record().title, run_.record().card,
                              rewriting::excerpt(lowerer_.subject(), base.draft), base};
    const std::vector<const Recipe*> chosen = plan(situation);
    const std::string names = join(chosen, " ", [](const Recipe* recipe) { return recipe->name; });
    // What an estimate gained from the base's recipes, it keeps.
    const double gain = base.estimate > 0 ? base.estimate / base.microseconds : 1;

    std::vector<Message> last_try;
    bool had_code = false;
    for (int repairs = 0; repairs <= limits_.repairs && run_.may_go_on(); ++repairs) {
      const auto request = [&] {
        Conversation result{lowering_system(detail_),
                            {{false, lowering_prompt(situation, chosen, detail_)}}};
        result.messages.insert(result.messages.end(), last_try.begin(), last_try.end());
        return result;
      };
      const Reply reply = ask(request, limits_.reply_tokens);
      Attempt made{
          .parent = base.number, .author = repairs == 0 ? "model" : "repair", .plan = names};
      read_reply(reply, base.draft, made);
      const Attempt& attempt = run_.submit(std::move(made), {}, gain);
      if (attempt.outcome == Outcome::Pending) run_.collect();
      had_code = had_code || attempt.outcome != Outcome::NoCode;
      if (attempt.passed() || reply.kind == Reply::Kind::Refused) break;
      const bool is_worth_quoting = reply.kind == Reply::Kind::Text && !reply.text.empty();
      last_try = {{true, is_worth_quoting ? reply.text : "(no complete reply)"},
                  {false, repair_prompt(attempt)}};
    }
    return had_code;
  }

  void criticise() {
    const auto request = [&] {
      return Conversation{planning_system(),
                          {{false, critique_prompt(run_.archive().guidance(),
                                                   run_.archive().trajectories(), detail_)}}};
    };
    const Reply reply = ask(request, planning_tokens);
    if (reply.kind != Reply::Kind::Text || reply.text.empty()) return;
    run_.archive().set_guidance(run_.record().id, reply.text.substr(0, longest_guidance));
  }

  Run& run_;
  Model& model_;
  Lowerer& lowerer_;
  const std::vector<Recipe>& recipes_;
  AgentLimits limits_;
  Random random_;
  Detail detail_ = Detail::Manual;
};

}  // namespace

std::optional<std::string> improve_with_model(Run& run, Model& model, Lowerer& lowerer,
                                              const std::vector<Recipe>& recipes,
                                              const AgentLimits& limits, uint64_t seed) {
  try {
    lowerer.base();
    Agent(run, model, lowerer, recipes, limits, seed).loop();
  } catch (const rewriting::NotApplicable& problem) {
    return text("the kernel cannot be edited: {}", problem.what());
  } catch (const Stop& stop) {
    if (stop.is_failure) return stop.reason;
    if (!stop.reason.empty()) run.progress().warn("the model's part ends here: " + stop.reason);
  }
  return std::nullopt;
}

}  // namespace pavo::optimizer
