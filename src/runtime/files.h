// Reading files, and replacing them so that a reader sees the old contents or the new.
//
// Everything here throws a UserError that names the file and the system's reason.
#pragma once

#include <string>
#include <string_view>

namespace pavo::runtime {

std::string read_file(const std::string& path);

/// A file that is built aside. Until `commit`, whatever is at its path is left alone.
class PendingFile {
 public:
  /// Fails at once if the path cannot be written, before any work is spent on the contents.
  explicit PendingFile(std::string path);
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile();

  /// Writes the whole contents, and syncs them.
  void write(std::string_view contents);
  void commit();

 private:
  void create();

  std::string path_;
  std::string aside_;  ///< Empty while there is no such file, and for a device or a pipe.
  int descriptor_ = -1;
};

void replace_file(const std::string& path, std::string_view contents);

/// Whether both exist and are one file.
bool same_file(const std::string& first, const std::string& second);

/// The value of an environment variable; empty if it is not set.
std::string_view environment(const char* name);

}  // namespace pavo::runtime
