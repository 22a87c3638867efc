#include "common/os/folder.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "common/core/error.h"
#include "common/os/file.h"

namespace sharedio {
namespace {

namespace fs = std::filesystem;

constexpr const char* lock_name = "lock";

Descriptor open_file(const std::string& path, int flags) {
  return {::open(path.c_str(), flags | O_CLOEXEC, 0600), "open " + path};
}

void sync_to_disk(const Descriptor& file, const std::string& path) {
  if (::fsync(file.get()) != 0) throw_errno("write " + path);
}

}  // namespace

void Folder::create() const {
  fs::create_directories(fs::path(path_).parent_path());
  if (::mkdir(path_.c_str(), 0700) != 0 && errno != EEXIST) throw_errno("create " + path_);
  struct stat status {};
  if (::stat(path_.c_str(), &status) != 0) throw_errno("create " + path_);
  if (status.st_uid != ::geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0)
    throw InputError(path_ + ": another user can write to it");
}

Names Folder::names() const {
  Names found = ::access(path_.c_str(), R_OK) == 0 ? files_in(path_, "") : Names();
  for (auto& path : found) path = fs::path(path).filename();
  return found;
}

void Folder::move_to(const std::string& path) const { fs::rename(path_, path); }

bool Folder::has(std::string_view name) const { return ::access(path_of(name).c_str(), F_OK) == 0; }

std::size_t Folder::size_of(std::string_view name) const {
  return has(name) ? fs::file_size(path_of(name)) : 0;
}

std::string Folder::read(std::string_view name, std::size_t offset, std::size_t limit) const {
  const std::size_t size = size_of(name);
  if (offset >= size) return {};
  const Descriptor file = open_file(path_of(name), O_RDONLY);
  // It may have been replaced since.
  const auto end = static_cast<std::size_t>(::lseek(file.get(), 0, SEEK_END));
  std::string text(std::min(limit, end - std::min(end, offset)), '\0');
  const auto count = ::pread(file.get(), text.data(), text.size(), static_cast<off_t>(offset));
  if (count < 0) throw_errno("read " + path_of(name));
  text.resize(count);
  return text;
}

void Folder::replace(std::string_view name, std::string_view text) const {
  const std::string path = path_of(name);
  const std::string draft = path_of("." + std::to_string(::getpid()));
  const Descriptor file = open_file(draft, O_WRONLY | O_CREAT | O_TRUNC);
  write_all(file.get(), text, path);
  sync_to_disk(file, path);
  fs::rename(draft, path);
  sync_to_disk(open_file(path_, O_RDONLY), path);
}

void Folder::append(std::string_view name, std::string_view text) const {
  write_all(open_file(path_of(name), O_WRONLY | O_CREAT | O_APPEND).get(), text, path_of(name));
}

void Folder::remove(std::string_view name) const { fs::remove_all(path_of(name)); }

// Unlike flock's, a lock of this kind can be tested without being taken.
bool Folder::lock() {
  Descriptor file = open_file(path_of(lock_name), O_RDWR | O_CREAT);
  struct flock whole {
    .l_type = F_WRLCK
  };
  if (::fcntl(file.get(), F_OFD_SETLK, &whole) == 0) return lock_ = std::move(file), true;
  if (errno != EAGAIN && errno != EACCES) throw_errno("lock " + path_of(lock_name));
  return false;
}

bool Folder::is_locked() const {
  if (!has(lock_name)) return false;
  struct flock whole {
    .l_type = F_WRLCK
  };
  if (::fcntl(open_file(path_of(lock_name), O_RDWR).get(), F_OFD_GETLK, &whole) != 0)
    throw_errno("lock " + path_of(lock_name));
  return whole.l_type != F_UNLCK;
}

}  // namespace sharedio
