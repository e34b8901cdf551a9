#include "optimizer/pool.h"

#include <algorithm>
#include <csignal>
#include <cstring>

#include "base/text.h"
#include "runtime/errors.h"

namespace pavo::optimizer {

using validation::Outcome;
using validation::Result;

Pool::Pool(validation::Task task, int size, const std::string& ray_address)
    : task_(std::move(task)),
      size_(size),
      is_remote_(!ray_address.empty()),
      lanes_(is_remote_ ? 1 : size) {
  if (!is_remote_) return;
  std::vector<std::string> command = python_command("pavo._bridges.cluster", "--ray");
  command.insert(command.end(), {ray_address, std::to_string(size)});
  Child& bridge = *(lanes_[0].child = std::make_unique<Child>(command));
  bridge.send(to_line(task_));
  // Its first line is the number of its workers, or else why it has none.
  const std::string greeting = bridge.receive().value_or("the bridge to Ray did not start");
  size_ = std::atoi(greeting.c_str());
  if (size_ <= 0) runtime::refuse(greeting);
}

int Pool::busy() const {
  int count = 0;
  for (const Lane& lane : lanes_) count += static_cast<int>(lane.jobs.size());
  return count;
}

void Pool::submit(const validation::Job& job) {
  Lane& lane =
      *std::ranges::min_element(lanes_, {}, [](const Lane& each) { return each.jobs.size(); });
  if (!lane.child) {
    lane.child = std::make_unique<Child>(std::vector<std::string>{"/proc/self/exe", "worker"});
    lane.child->send(to_line(task_));
  }
  lane.jobs.insert(job.id);
  lane.child->send(to_line(job));
}

std::optional<Result> Pool::receive(double seconds) {
  std::vector<Lane*> working;
  std::vector<Child*> children;
  for (Lane& lane : lanes_) {
    if (lane.jobs.empty()) continue;
    working.push_back(&lane);
    children.push_back(lane.child.get());
  }
  const std::optional<size_t> ready = Child::any_ready(children, children.empty() ? 0 : seconds);
  if (!ready) return std::nullopt;
  Lane& lane = *working[*ready];
  const std::optional<std::string> line = lane.child->receive();
  if (!line && is_remote_) runtime::refuse("the connection to Ray was lost", "go on with --resume");
  Result result = line ? validation::parse_result(*line)
                       : Result{.id = *lane.jobs.begin(), .death = lane.child->status()};
  if (result.death) explain_death(result);
  lane.jobs.erase(result.id);
  if (!is_remote_ && (result.death || result.is_fatal || result.outcome == Outcome::Crashed))
    lane.child.reset();
  return result;
}

void Pool::explain_death(Result& result) const {
  const int status = *result.death;
  result.outcome = status == -SIGALRM ? Outcome::TimedOut : Outcome::Crashed;
  result.message = status == -SIGALRM
                       ? text("it was not judged within {} seconds", task_.seconds_limit)
                   : status < 0 ? text("its worker died: {}", strsignal(-status))
                                : text("its worker ended with status {}", status);
}

}  // namespace pavo::optimizer
