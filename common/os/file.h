// Whole files, in and out.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace sharedio {

// Throws InputError, naming the file, if it cannot be read or holds more than `limit` bytes.
std::string read_file(const std::filesystem::path& path, std::size_t limit);
std::string read_descriptor(int fd, const std::string& name, std::size_t limit);

// A short kernel file without the blanks around it, or nothing if it cannot be read.
std::optional<std::string> read_attribute(const std::string& path);

void write_all(int fd, std::string_view text, const std::string& name);

// Readers see the old text or the new, never a part. Everyone may read the file.
void replace_file(const std::filesystem::path& path, std::string_view text);

}  // namespace sharedio
