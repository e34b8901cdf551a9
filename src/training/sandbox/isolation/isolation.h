// Cuts a process off from the network, from other processes, and from writing outside one folder.
//
// Namespaces do it where the machine allows them, and otherwise Landlock, as in most containers.
// A seccomp filter closes what each leaves open.
#pragma once

#include <cstdint>
#include <string>

namespace pavo::sandbox {

/// The caller's next child becomes the first process of a world without a network.
void enter_namespaces();

/// In that child: makes every mount read-only but `folder` and a private /dev/shm.
void mount_private_view(const std::string& folder, int64_t shared_memory_bytes);

/// Gives up every privilege for good. Throws, with the reason, unless the process is then isolated.
void confine(const std::string& folder, bool in_namespaces);

}  // namespace pavo::sandbox
