#include "optimizer/run.h"

#include <algorithm>

#include "base/random.h"
#include "base/text.h"
#include "runtime/errors.h"

namespace pavo::optimizer {
namespace {

using validation::Result;

constexpr size_t finalists = 3;
/// A gain smaller than this is within the noise, and not worth an edit.
constexpr double least_gain = 0.01;
constexpr double flights_in_reserve = 4;
constexpr double forever = 1e9;

}  // namespace

Run::Run(Archive& archive, Pool& pool, Limits limits, Progress progress, uint64_t seed)
    : archive_(archive),
      pool_(pool),
      limits_(limits),
      progress_(std::move(progress)),
      seed_(Random(seed).next()) {}

double Run::seconds() const {
  return earlier_seconds_ +
         std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

double Run::seconds_left() const {
  return limits_.seconds - seconds() -
         std::min(flights_in_reserve * last_flight_seconds_, limits_.seconds / 3);
}

Result Run::wait() {
  std::optional<Result> result;
  while (!result) result = pool_.receive(forever);
  return *result;
}

void Run::start(RunRecord record, const std::string& original, bool resumes) {
  pool_.submit({.source = original, .seed = seed_});
  const Result result = wait();
  if (result.outcome != Outcome::Passed) {
    const bool is_slow = result.outcome == Outcome::TimedOut;
    const size_t words = result.message.starts_with("error[") ? result.message.find(": ") + 2 : 0;
    std::string reason = result.message.substr(words);
    if (reason.ends_with('\n')) reason.pop_back();
    runtime::refuse("the original cannot be timed: " + reason,
                    is_slow ? "raise --timeout, or use a smaller shape" : "");
  }
  if (!result.message.empty()) progress_.warn(result.message);
  record_ = std::move(record);
  record_.card = result.card;
  record_.target = result.target;
  for (const RunRecord& earlier : resumes ? archive_.runs() : std::vector<RunRecord>()) {
    if (earlier.key != record_.key || earlier.card != record_.card ||
        earlier.target != record_.target)
      continue;
    const std::vector<Attempt> made = archive_.attempts(earlier.id);
    if (made.empty()) continue;
    attempts_.assign(made.begin(), made.end());
    record_ = earlier;
    earlier_seconds_ = earlier.seconds;
    return progress_.started(record_, true);
  }
  if (resumes)
    progress_.warn(
        "the archive has no run of this kernel and shape to resume, so this is a new one");
  archive_.begin(record_);
  progress_.started(record_, false);
  accept(
      attempts_.emplace_back(Attempt{.author = "original", .draft = original, .source = original}),
      result);
}

const Attempt& Run::best() const {
  return *std::ranges::min_element(attempts_, {}, [](const Attempt& each) {
    return std::pair(!each.passed(), each.microseconds);
  });
}

const Attempt& Run::submit(Attempt attempt, std::vector<std::string> steps, double gain) {
  attempt.number = std::ssize(attempts_);
  Attempt& kept = attempts_.emplace_back(std::move(attempt));
  if (kept.outcome != Outcome::Pending) {
    settle(kept);
    return kept;
  }
  archive_.record(record_.id, kept);
  resubmit(kept.number, std::move(steps), gain);
  return kept;
}

void Run::resubmit(int64_t number, std::vector<std::string> steps, double gain) {
  flights_[number] = {gain, seconds()};
  pool_.submit({number, attempts_.at(number).source, std::move(steps), seed_ + number});
}

std::optional<Run::Judged> Run::collect(double seconds) {
  const std::optional<Result> result = pool_.receive(seconds);
  if (!result) return std::nullopt;
  Attempt& attempt = attempts_.at(result->id);
  accept(attempt, *result);
  return Judged{attempt, result->failed_step};
}

Run::Judged Run::collect() {
  while (true) {
    if (const std::optional<Judged> judged = collect(forever)) return *judged;
  }
}

void Run::accept(Attempt& attempt, Result result) {
  if (result.outcome == Outcome::Passed && result.card != record_.card) {
    result.outcome = Outcome::Crashed;
    result.message =
        text("its worker has another card, {}, so its time cannot be compared", result.card);
  }
  attempt.outcome = result.outcome;
  attempt.message = result.message;
  if (attempt.passed()) {
    const Flight& flight = flights_[attempt.number];
    if (attempt.number > 0) last_flight_seconds_ = seconds() - flight.start;
    attempt.microseconds = result.microseconds / (is_measured() ? 1 : flight.gain);
    attempt.roofline = result.roofline_microseconds;
    attempt.symptoms = join(std::set(result.symptoms.begin(), result.symptoms.end()));
    attempt.advice = result.advice;
  }
  settle(attempt);
}

void Run::settle(Attempt& attempt) {
  attempt.reward = reward_for(attempt, attempts_.at(attempt.parent));
  attempt.seconds = seconds();
  archive_.record(record_.id, attempt);
  save();
  progress_.judged(attempts_, attempt);
}

void Run::save() {
  record_.seconds = seconds();
  archive_.update(record_);
}

const Attempt& Run::finish() {
  const Attempt& original = attempts_.front();
  std::vector<Attempt*> ranked;
  for (Attempt& each : attempts_) {
    if (each.passed() && each.microseconds < (1 - least_gain) * original.microseconds)
      ranked.push_back(&each);
  }
  std::ranges::stable_sort(ranked, {}, &Attempt::microseconds);
  record_.winner = 0;
  record_.winner_microseconds = record_.original_microseconds = original.microseconds;
  // Estimates do not change when they are made again, so one that passes is enough.
  const size_t wanted = is_measured() ? finalists : 1;
  for (size_t next = 0, confirmed = 0; confirmed < wanted && (next < ranked.size() || is_busy());) {
    if (next < ranked.size() && confirmed + pool_.busy() < wanted && has_room()) {
      const Attempt& finalist = *ranked[next++];
      pool_.submit({.id = finalist.number,
                    .source = finalist.source,
                    .seed = ~seed_ + finalist.number,
                    .is_final = true});
      continue;
    }
    const Result result = wait();
    Attempt& finalist = attempts_.at(result.id);
    if (result.outcome != Outcome::Passed || result.card != record_.card) {
      accept(finalist, result);
      continue;
    }
    ++confirmed;
    const double own = is_measured() ? result.microseconds : finalist.microseconds;
    const double first = is_measured() ? result.original_microseconds : original.microseconds;
    if (own / first >=
        std::min(1 - least_gain, record_.winner_microseconds / record_.original_microseconds))
      continue;
    record_.winner = finalist.number;
    record_.winner_microseconds = own;
    record_.original_microseconds = first;
  }
  save();
  return attempts_.at(record_.winner);
}

}  // namespace pavo::optimizer
