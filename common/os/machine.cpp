#include "common/os/machine.h"

#include <array>
#include <climits>
#include <cstdlib>
#include <ctime>

#include <fmt/core.h>
#include <netdb.h>
#include <pwd.h>
#include <sys/resource.h>
#include <unistd.h>
#include <thread>
#include "common/core/error.h"
#include "common/os/descriptor.h"
#include "common/os/file.h"

namespace sharedio {

namespace {

std::string hostname() {
  std::array<char, HOST_NAME_MAX + 1> buffer{};
  if (::gethostname(buffer.data(), buffer.size()) != 0) throw_errno("read the host name");
  return buffer.data();
}

}  // namespace

std::string short_hostname() { return std::string(split(hostname(), '.').front()); }

Names host_names() {
  Names names;
  const auto add = [&](std::string_view name) {
    for (const auto form : {name.substr(0, name.find('.')), name}) {
      if (!contains(names, form) && !form.starts_with("localhost")) names.emplace_back(form);
    }
  };
  names.push_back(short_hostname());
  const std::string whole = hostname();
  add(whole);
  // getaddrinfo has no aliases.
  for (const int family : {AF_INET, AF_INET6}) {
    hostent entry{};
    hostent* found = nullptr;
    std::array<char, 16384> buffer{};
    int error = 0;
    ::gethostbyname2_r(whole.c_str(), family, &entry, buffer.data(), buffer.size(), &found, &error);
    if (found == nullptr) continue;
    add(found->h_name);
    for (char** alias = found->h_aliases; *alias != nullptr; ++alias) add(*alias);
    break;
  }
  return names;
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
  // Only root's word on this counts, and root could claim anything.
  const char* caller = ::getuid() == 0 ? std::getenv("SUDO_USER") : nullptr;
  return caller != nullptr && *caller != '\0' ? printable(caller, 64) : user_name(::getuid());
}

std::string user_name(std::uint32_t uid) {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> buffer{};
  ::getpwuid_r(uid, &entry, buffer.data(), buffer.size(), &found);
  return found != nullptr ? found->pw_name : std::to_string(uid);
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

void allow_all_descriptors() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

bool is_root() { return ::geteuid() == 0; }

std::filesystem::path installed_path(const std::filesystem::path& relative) {
  const auto directory = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  // Programs are in bin or sbin, and helpers in libexec/sharedio.
  const auto above = directory.parent_path();
  return (directory.filename() == "sharedio" ? above.parent_path() : above) / relative;
}

}  // namespace sharedio
