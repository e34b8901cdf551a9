// What a worker sets up inside itself so that it can be paged, and the pager's ends of it.
//
// Only a process can drop its own pages, and the pager stops the worker while it takes them. So
// the worker starts a *dropper*: a second process in the same memory, which goes on running.
//
// The kernel reports a fork only to a privileged pager, and hands the child's descriptor to it
// alone, so that the child would read zeros if the pager died. It reports mremap too late to be
// ordered against other threads' munmap. So a *gate* holds both calls until their pages are back.
// It also holds whatever would see or inherit the worker's cores, until a `Pairing` is undone.
#pragma once

#include <optional>
#include <span>

#include "training/sandbox/pager/page.h"
#include "training/sandbox/system.h"

namespace pavo::sandbox {

/// In the template: replaces the writable data of its libraries with anonymous copies, because
/// userfaultfd cannot serve a file's pages. Does nothing if there is a second thread to disturb.
void detach_library_data();

/// Makes this fork of the template the pager's image of it. Once its /proc/self/mem has gone down
/// the socket it changes no page, and it exits when the socket closes.
[[noreturn]] void send_memory_and_sleep(int socket);

class Dropper {
 public:
  static constexpr size_t most_ranges = 256;

  /// In the worker. Returns the socket for the pager.
  static Descriptor start();

  explicit Dropper(Descriptor socket) : socket_(std::move(socket)) {}

  int descriptor() const { return socket_.get(); }
  int worker() const;

  /// Each range raises an event on the userfaultfd, which must be read before the answer comes.
  void request(std::span<const Range> ranges) const;
  /// Throws unless every range was dropped.
  void await_answer() const;

 private:
  Descriptor socket_;
};

class Gate {
 public:
  struct Call {
    uint64_t id;
    int thread;
    Range needs;
    bool shares_memory;  ///< It starts a process that stopping the worker would not stop.
    bool chooses_cores;
  };

  /// In the worker. Returns the descriptor for the pager. Without it, the held calls fail.
  static Descriptor install();

  explicit Gate(Descriptor listener) : listener_(std::move(listener)) {}

  int descriptor() const { return listener_.get(); }
  std::optional<Call> next() const;
  void admit(const Call& call) const;

 private:
  Descriptor listener_;
};

}  // namespace pavo::sandbox
