#include "common/os/machine.h"

#include <array>
#include <climits>
#include <ctime>

#include <pwd.h>
#include <unistd.h>
#include <thread>
#include "common/os/descriptor.h"
#include "common/os/file.h"

namespace sharedio {

std::string short_hostname() {
  std::array<char, HOST_NAME_MAX + 1> buffer{};
  if (::gethostname(buffer.data(), buffer.size()) != 0) throw_errno("read the host name");
  const std::string name = buffer.data();
  return name.substr(0, name.find('.'));
}

std::string boot_id() {
  const auto id = read_attribute("/proc/sys/kernel/random/boot_id");
  if (!id) throw_errno("read the boot id");
  return *id;
}

std::string read_cpuinfo() {
  // One page holds the first processor. The kernel describes only as many as the read asks for.
  return read_attribute("/proc/cpuinfo").value_or("");
}

std::string user_name() {
  const passwd* user = ::getpwuid(::getuid());
  return user != nullptr ? user->pw_name : std::to_string(::getuid());
}

int process_id() { return ::getpid(); }

void sleep_for(Duration duration) { std::this_thread::sleep_for(duration); }

Now now() {
  using namespace std::chrono;
  timespec time{};
  ::clock_gettime(CLOCK_BOOTTIME, &time);
  return {.uptime = floor<Uptime>(seconds(time.tv_sec) + nanoseconds(time.tv_nsec)),
          .wall = floor<seconds>(system_clock::now())};
}

std::string local_time(WallTime time) {
  const std::time_t seconds = time.time_since_epoch().count();
  std::tm parts{};
  ::localtime_r(&seconds, &parts);
  std::array<char, 32> buffer{};
  std::strftime(buffer.data(), buffer.size(), "%FT%T", &parts);
  return buffer.data();
}

std::filesystem::path installed_path(const std::filesystem::path& relative) {
  const auto directory = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  // Programs are in bin or sbin, and helpers in libexec/sharedio.
  const auto above = directory.parent_path();
  return (directory.filename() == "sharedio" ? above.parent_path() : above) / relative;
}

}  // namespace sharedio
