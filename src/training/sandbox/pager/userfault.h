// The pager's end of a userfaultfd: it hears of faults on absent pages, and fills them.
#pragma once

#include <optional>
#include <span>

#include "training/sandbox/pager/page.h"
#include "training/sandbox/system.h"

namespace pavo::sandbox {

class Userfault {
 public:
  struct Event {
    enum { fault, discarded } kind;  ///< Discarded by munmap or madvise.
    Range range;
  };

  /// A descriptor for this process's memory, which also serves faults inside system calls.
  /// `device` is /dev/userfaultfd, or -1. Throws if the machine gives none.
  static Descriptor create(int device);

  explicit Userfault(Descriptor descriptor) : descriptor_(std::move(descriptor)) {}

  int descriptor() const { return descriptor_.get(); }

  bool watch(Range mapping) const;

  /// Reading an event lets its system call go on, so each must be acted on before the next fill.
  std::optional<Event> next() const;

  /// Returns how many of the pages are now present. That is fewer than all while an event is
  /// unread, or where they cross into another mapping.
  size_t fill(Address start, std::span<const Page> pages) const;

  /// Maps the shared page of zeros, as far as it can. False while an event is unread.
  bool fill_with_zeros(Range range) const;

  /// Lets the threads that wait for a page try again. Filling it does not.
  void wake(Address page) const;

 private:
  Descriptor descriptor_;
};

}  // namespace pavo::sandbox
