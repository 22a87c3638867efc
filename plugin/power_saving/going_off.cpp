#include "plugin/power_saving/going_off.h"

#include <fcntl.h>

#include <algorithm>
#include <filesystem>

namespace sharedio {
namespace {

// Returns the type that the kernel leaves in the request. Two names that share a byte cost no more
// than a needless wait.
short lock_byte(const Descriptor& file, int command, short type, const std::string& node) {
  struct flock lock {};
  lock.l_type = type;
  lock.l_whence = SEEK_SET;
  lock.l_start = stable_hash(lower(node));
  lock.l_len = 1;
  if (::fcntl(file.get(), command, &lock) != 0) throw_errno("lock the directory of sharedio.conf");
  return lock.l_type;
}

}  // namespace

GoingOff::GoingOff(const std::string& config_path)
    : directory_(::open(std::filesystem::absolute(config_path).parent_path().c_str(),
                        O_RDONLY | O_DIRECTORY | O_CLOEXEC),
                 "open the directory of sharedio.conf") {}

void GoingOff::mark(const Names& nodes) {
  for (const auto& node : nodes) lock_byte(directory_, F_OFD_SETLK, F_RDLCK, node);
}

void GoingOff::unmark(const Names& nodes) {
  for (const auto& node : nodes) lock_byte(directory_, F_OFD_SETLK, F_UNLCK, node);
}

bool GoingOff::any_marked(const Names& nodes) const {
  return std::ranges::any_of(nodes, [&](const auto& node) {
    return lock_byte(directory_, F_OFD_GETLK, F_WRLCK, node) != F_UNLCK;
  });
}

}  // namespace sharedio
