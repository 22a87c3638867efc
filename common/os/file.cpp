#include "common/os/file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "common/core/error.h"
#include "common/core/text.h"

namespace sharedio {
namespace {

[[noreturn]] void reject_unreadable(const std::string& name) {
  throw InputError(
      fmt::format("{}: cannot read: {}", name, std::generic_category().message(errno)));
}

}  // namespace

std::string read_descriptor(int fd, const std::string& name, std::size_t limit) {
  const auto check_size = [&](std::size_t size) {
    if (size > limit) {
      throw InputError(fmt::format("{}: larger than the limit of {} bytes", name, limit));
    }
  };
  std::string text;
  if (struct stat status{}; ::fstat(fd, &status) == 0) {
    check_size(status.st_size);
    text.reserve(status.st_size);
  }
  std::array<char, 16384> buffer;
  while (const auto count = TEMP_FAILURE_RETRY(::read(fd, buffer.data(), buffer.size()))) {
    if (count < 0) reject_unreadable(name);
    check_size(text.size() + count);
    text.append(buffer.data(), count);
  }
  return text;
}

std::string read_file(const std::filesystem::path& path, std::size_t limit) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) reject_unreadable(path);
  return read_descriptor(file.get(), path, limit);
}

Names files_in(const std::filesystem::path& directory, std::string_view ending) {
  std::error_code error;
  Names paths;
  for (const auto& entry : std::filesystem::directory_iterator(directory, error)) {
    const std::string name = entry.path().filename();
    if (name.ends_with(ending) && !name.starts_with('.')) paths.push_back(entry.path());
  }
  if (error && error != std::errc::no_such_file_or_directory && error != std::errc::not_a_directory)
    throw InputError(fmt::format("{}: cannot read: {}", directory.string(), error.message()));
  std::ranges::sort(paths);
  return paths;
}

std::optional<std::string> Attribute::read() {
  // sysfs keeps its files, but a tree that stands for it may replace them.
  if (struct stat status{}; !file_ || ::fstat(file_.get(), &status) != 0 || status.st_nlink == 0) {
    file_ = Descriptor(::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  }
  if (!file_) return std::nullopt;
  std::array<char, 4096> buffer;  // sysfs gives at most a page, afresh for each read of its start.
  const auto count = ::pread(file_.get(), buffer.data(), buffer.size(), 0);
  if (count < 0) return std::nullopt;
  return std::string(trim(std::string_view(buffer.data(), count)));
}

void write_all(int fd, std::string_view text, const std::string& name) {
  while (!text.empty()) {
    const auto count = TEMP_FAILURE_RETRY(::write(fd, text.data(), text.size()));
    if (count < 0) throw_errno("write " + name);
    text.remove_prefix(count);
  }
}

void replace_file(const std::filesystem::path& path, std::string_view text) {
  std::string draft = path.string() + ".XXXXXX";
  const Descriptor file(::mkostemp(draft.data(), O_CLOEXEC), "write " + path.string());
  try {
    ::fchmod(file.get(), 0644);
    write_all(file.get(), text, path);
    std::filesystem::rename(draft, path);
  } catch (...) {
    ::unlink(draft.c_str());
    throw;
  }
}

}  // namespace sharedio
