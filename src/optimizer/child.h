// Another process, spoken to in lines. It dies with this one.
#pragma once

#include <sys/types.h>

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace pavo::optimizer {

class Child {
 public:
  explicit Child(const std::vector<std::string>& command);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  /// If it has died, that shows when its answer is read.
  void send(const std::string& line) const;
  /// Empty once it has closed its output.
  std::optional<std::string> receive();
  /// Waits for it to end. The signal that ended it, negated, or else its exit status.
  int status();

  /// The position of one whose `receive` would not wait long, or none after so many seconds.
  static std::optional<size_t> any_ready(std::span<Child* const> children, double seconds);

 private:
  pid_t process_ = 0;
  int socket_ = -1;
  std::string buffer_;
  std::optional<int> status_;
};

/// The command that runs a module of Pavo's Python package, in the Python beside `pavo` or else on
/// the path. `user` is what a missing package's message blames.
std::vector<std::string> python_command(const std::string& module, const std::string& user);

}  // namespace pavo::optimizer
