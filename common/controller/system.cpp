#include "common/controller/system.h"

#include <fmt/core.h>
#include <sys/utsname.h>

#include "common/health/redact.h"
#include "common/os/file.h"
#include "common/os/machine.h"
#include "common/os/subprocess.h"

namespace sharedio {

std::string describe_system() {
  utsname system{};
  ::uname(&system);
  std::string text =
      fmt::format("time: {}\nnode: {}\nslurm-sharedio: {}\nkernel: {} {}\n", local_time(now().wall),
                  short_hostname(), SHAREDIO_VERSION, system.release, system.machine);
  // A driver that comes with the kernel has only a srcversion.
  for (const char* path : {"/sys/class/dmi/id/product_name", "/sys/class/dmi/id/bios_version",
                           "/sys/module/mlx5_core/version", "/sys/module/mlx5_core/srcversion",
                           "/sys/module/ib_core/srcversion"}) {
    text += fmt::format("{}: {}\n", path, printable(read_attribute(path).value_or("unknown")));
  }
  return text;
}

std::string kernel_lines(std::size_t limit) {
  constexpr const char* marks[] = {"mlx", "infiniband", "rdma", "ib_", "hfi1", "pcie", "aer:"};
  const Outcome outcome = run({"dmesg", "--ctime"}, 5s);
  if (!outcome.ok()) throw std::runtime_error("dmesg " + outcome.describe());
  std::string text;
  for (const auto line : split(outcome.output, '\n')) {
    const std::string plain = lower(line);
    if (std::ranges::any_of(marks, [&](const char* mark) { return contains(plain, mark); })) {
      text += fmt::format("{}\n", line);
    }
  }
  text = redact_log(text);
  return text.size() <= limit ? text : text.substr(text.find('\n', text.size() - limit - 1) + 1);
}

}  // namespace sharedio
