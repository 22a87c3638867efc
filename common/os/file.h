// Whole files, in and out.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/os/descriptor.h"

namespace sharedio {

// Throws InputError, naming the file, if it cannot be read or holds more than `limit` bytes.
std::string read_file(const std::filesystem::path& path, std::size_t limit);
std::string read_descriptor(int fd, const std::string& name, std::size_t limit);

// The paths of those that end so and are not hidden, sorted. None if there is no such directory.
// Throws InputError if it cannot be read.
std::vector<std::string> files_in(const std::filesystem::path& directory, std::string_view ending);

// A short kernel file. It stays open, since finding it costs more than reading it. That holds up
// neither the removal of a device nor the unloading of its driver.
class Attribute {
 public:
  explicit Attribute(std::string path) : path_(std::move(path)) {}
  // Its text without the blanks around it, or nothing if it cannot be read.
  std::optional<std::string> read();

 private:
  std::string path_;
  Descriptor file_;
};

inline std::optional<std::string> read_attribute(std::string path) {
  return Attribute(std::move(path)).read();
}

void write_all(int fd, std::string_view text, const std::string& name);

// Readers see the old text or the new, never a part. Everyone may read the file.
void replace_file(const std::filesystem::path& path, std::string_view text);

}  // namespace sharedio
