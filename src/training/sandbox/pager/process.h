// Another process, as the pager sees it through /proc.
#pragma once

#include <span>

#include "training/sandbox/pager/page.h"
#include "training/sandbox/system.h"

namespace pavo::sandbox {

struct Mapping {
  Range range;
  bool anonymous;
};

/// The private, writable mappings in the text of a /proc/PID/maps.
std::vector<Mapping> writable_mappings(const std::string& maps);

class Process {
 public:
  /// `memory` is its /proc/self/mem, which only it may be allowed to open.
  Process(int id, Descriptor memory);

  void signal(int number) const;
  void kill_and_wait() const;
  bool has_thread(int thread) const;
  bool has_one_thread() const;
  bool is_stopped() const;

  /// Its private, writable mappings of no file, in order. There are none if it has locked memory or
  /// opened a GPU, because a device may then use a page without a fault.
  std::vector<Range> anonymous_memory() const;

  /// Around each thread's control block. The kernel writes there when the thread moves or exits,
  /// and will not wait for an absent page. Empty if they cannot be found.
  std::vector<Range> control_blocks() const;

  /// The pages that are in memory, and shared with no other process.
  std::vector<Address> private_pages(Range range) const;

  /// Unlike process_vm_readv, this does not unshare the pages.
  bool read(Address start, std::span<Page> pages) const;

 private:
  Descriptor handle_;
  Descriptor folder_;
  Descriptor page_map_;
  Descriptor memory_;
};

}  // namespace pavo::sandbox
