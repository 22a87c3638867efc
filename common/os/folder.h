// A directory of one user's files, in which a process keeps what must outlive it. Every method
// throws, naming the file, if the system refuses.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/core/text.h"
#include "common/os/descriptor.h"

namespace sharedio {

class Folder {
 public:
  explicit Folder(std::string path) : path_(std::move(path)) {}

  std::string path_of(std::string_view name) const { return path_ + "/" + std::string(name); }

  // Closed to others. One that is there already must be ours, and closed too.
  void create() const;
  // What it holds. Nothing if it is not there, or is closed to us.
  Names names() const;
  void move_to(const std::string& path) const;

  bool has(std::string_view name) const;
  std::size_t size_of(std::string_view name) const;
  // At most `limit` bytes. A file that is not there is empty.
  std::string read(std::string_view name, std::size_t offset = 0,
                   std::size_t limit = std::size_t{1} << 30) const;
  // It is on the disk, whole, when this returns.
  void replace(std::string_view name, std::string_view text) const;
  void append(std::string_view name, std::string_view text) const;
  void remove(std::string_view name) const;

  // False if another has the lock. It lasts as long as this object, or its process.
  bool lock();
  bool is_locked() const;

 private:
  std::string path_;
  Descriptor lock_;
};

}  // namespace sharedio
