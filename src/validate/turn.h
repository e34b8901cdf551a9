// A worker's time limit, and its turn on a GPU that other workers share.
#pragma once

#include "runtime/call.h"

namespace pavo::validation {

/// While it lives, SIGALRM ends the process after so many seconds, even inside the driver.
class TimeLimit {
 public:
  explicit TimeLimit(int seconds);
  TimeLimit(const TimeLimit&) = delete;
  ~TimeLimit();
};

/// While it lives, no other worker of this user runs anything on the device. The wait for it does
/// not count against a TimeLimit. On the simulator it does nothing.
class Turn {
 public:
  explicit Turn(runtime::Device device);
  Turn(const Turn&) = delete;
  ~Turn();

 private:
  int descriptor_ = -1;
};

}  // namespace pavo::validation
