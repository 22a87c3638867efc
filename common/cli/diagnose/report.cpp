// sharedio report
#include <fcntl.h>
#include <fmt/core.h>

#include "common/cli/diagnose/checkup.h"
#include "common/cli/diagnose/events.h"
#include "common/cli/output.h"
#include "common/cli/registry.h"
#include "common/controller/system.h"
#include "common/core/error.h"
#include "common/core/hostlist.h"
#include "common/fabric/history_json.h"
#include "common/health/redact.h"
#include "common/ipc/facts_json.h"
#include "common/os/file.h"
#include "common/os/machine.h"
#include "common/os/subprocess.h"
#include "common/partner/call.h"

namespace sharedio {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_log_size = std::size_t{8} << 20;
constexpr std::size_t max_kernel_lines_in_all = std::size_t{256} << 20;
constexpr Duration program_deadline = 120s;
constexpr const char* default_opensm_log = "/var/log/opensm*.log";

struct ReportOptions {
  CheckupOptions checkup;
  std::string output;
  Names opensm_logs;
  bool dry_run = false;
  bool json = false;
};

using Files = std::map<std::string, std::string>;

// A log can be gigabytes, and its end is what matters.
std::string tail_of(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK), "open " + path);
  const off_t size = ::lseek(file.get(), 0, SEEK_END);
  const off_t start = std::max<off_t>(size - static_cast<off_t>(max_log_size), 0);
  std::string text(std::max<off_t>(size - start, 0), '\0');
  const auto count = ::pread(file.get(), text.data(), text.size(), start);
  if (count < 0) throw_errno("read " + path);
  text.resize(count);
  // Half a line could be a key without its name.
  return start == 0 ? text : text.substr(std::min(text.find('\n'), text.size()));
}

Names opensm_logs_here() {
  Names logs;
  for (const auto& name : list_directory("/var/log")) {
    if (name.starts_with("opensm") && name.ends_with(".log")) logs.push_back("/var/log/" + name);
  }
  return logs;
}

// Each node's daemon reads its own kernel's log.
void add_systems(const Checkup& checkup, Files& files, Names& missing) {
  Names nodes;
  for (const auto& history : checkup.nodes) nodes.push_back(history.node);
  const std::size_t limit = max_kernel_lines_in_all / std::max<std::size_t>(nodes.size(), 1);
  std::map<std::string, Names> failed;
  for (const auto& [node, answer] : ask_daemons(checkup.settings, nodes, checkup.addresses,
                                                {{"op", "system"}, {"limit", limit}}, 10s)) {
    const std::string error =
        answer.error.empty() ? answer.reply.value("missing", "") : answer.error;
    if (!error.empty()) failed[printable(error, 200)].push_back(node);
    for (const auto& [key, name] :
         {std::pair("system", "system.txt"), std::pair("kernel", "kernel.log")}) {
      if (answer.reply.contains(key))
        files[fmt::format("nodes/{}/{}", node, name)] =
            redact_log(answer.reply.at(key).get<std::string>());
    }
  }
  for (const auto& [error, names] : failed)
    missing.push_back(fmt::format("the kernel's log of {}: {}", compress_hostlist(names), error));
}

Files collect(const ReportOptions& options, Names& missing) {
  Checkup checkup = run_checkup(options.checkup);
  // An error in the configuration quotes the file.
  const std::string broken = config_path() + " cannot be read, or has an error";
  const auto unsound = std::ranges::find(checkup.findings, "config", &Finding::code);
  if (unsound != checkup.findings.end()) unsound->seen = broken;

  auto ports = read_ports(options.checkup.sysfs);
  for (auto& port : ports) read_counters(options.checkup.sysfs, port);
  Files files{{"system.txt", describe_system()},
              {"doctor.txt", format_checkup(checkup)},
              {"doctor.json", json_text(checkup_json(checkup)) + "\n"},
              {"health.json", json_text({{"nodes", checkup.nodes}}) + "\n"},
              {"ports.json", json_text({{"ports", ports}}) + "\n"}};
  for (const auto& row : event_rows(checkup.nodes)) {
    files["events.txt"] += printable(join(row, "  ")) + "\n";
  }
  if (!checkup.fabric.empty()) {
    files["fabric.txt"] = checkup.fabric;
    files["cabling.txt"] = checkup.cabling;
  }
  for (const auto& skipped : checkup.skipped) {
    if (skipped.starts_with("the fabric")) missing.push_back(skipped);
  }
  if (checkup.site) files["slurm.txt"] = redact_slurm_keys(checkup.site->keys);

  const auto add = [&](const std::string& name, const auto& read) {
    try {
      files[name] = read();
    } catch (const std::exception& error) {
      missing.push_back(fmt::format("{}: {}", name, printable(error.what())));
    }
  };
  add("sharedio.conf", [&] {
    if (unsound != checkup.findings.end()) throw std::runtime_error(broken);
    return redact_config(read_file(config_path(), max_config_size), config_path());
  });
  add("kernel.log", [] { return kernel_lines(max_log_size); });
  if (!checkup.silent.empty())
    missing.push_back("all of " + compress_hostlist(checkup.silent) + ": no daemon answers");
  if (!checkup.addresses.nodes.empty()) add_systems(checkup, files, missing);
  for (const auto& path : options.opensm_logs.empty() ? opensm_logs_here() : options.opensm_logs) {
    std::string name = "opensm/" + fs::path(path).filename().string();
    while (files.contains(name)) name += "+";
    add(name, [&] { return redact_log(tail_of(path)); });
  }
  if (!missing.empty()) files["missing.txt"] = join(missing, "\n") + "\n";
  return files;
}

struct Scratch {
  std::string path = fs::temp_directory_path() / "sharedio-report-XXXXXX";

  Scratch() {
    if (::mkdtemp(path.data()) == nullptr) throw_errno("create " + path);
  }
  ~Scratch() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }
};

void pack(const Files& files, const std::string& folder, const std::string& output) {
  const Scratch scratch;
  for (const auto& [name, text] : files) {
    const fs::path path = fs::path(scratch.path) / folder / name;
    fs::create_directories(path.parent_path());
    replace_file(path, text);
  }
  const Outcome tar = run({"tar", "-czf", "-", "-C", scratch.path, "--", folder}, program_deadline);
  if (!tar.ok()) throw std::runtime_error("tar " + tar.describe());
  const Descriptor file(::open(output.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600),
                        "create " + output);
  write_all(file.get(), tar.output, output);
}

int make_report(const ReportOptions& options) {
  std::string stamp = local_time(now().wall);
  std::erase(stamp, ':');
  const std::string folder = fmt::format("sharedio-report-{}-{}", short_hostname(), stamp);
  const std::string output = options.output.empty() ? folder + ".tar.gz" : options.output;
  if (fs::exists(output)) throw InputError(output + ": exists already");
  for (const auto& path : options.opensm_logs) {
    if (!fs::is_regular_file(path)) throw InputError(path + ": not a file");
  }
  Names missing;
  const Files files = collect(options, missing);
  if (!options.dry_run) pack(files, folder, output);

  Names names;
  for (const auto& [name, text] : files) names.push_back(name);
  if (options.json) {
    print_json({{"archive", output},
                {"written", !options.dry_run},
                {"files", names},
                {"missing", missing}});
    return exit_ok;
  }
  const auto of_nodes =
      std::erase_if(names, [](const std::string& name) { return name.starts_with("nodes/"); });
  if (of_nodes > 0) names.push_back(fmt::format("{} files under nodes/", of_nodes));
  fmt::print("{} {} with {}\n", options.dry_run ? "Would write" : "Wrote", printable(output),
             printable(join(names, ", ")));
  for (const auto& line : missing) fmt::print("Left out {}\n", line);
  return exit_ok;
}

const Registration report_command(
    "report", "Pack what a vendor's support needs, without secrets", [](Command command) {
      auto& options = command.options<ReportOptions>();
      CheckupOptions& checkup = options.checkup;
      command.add("nodes", checkup.nodes, "Host lists, partitions or ALL (default: this tray)");
      command.add("-o,--output", options.output, "The .tar.gz to create");
      command.add("--opensm-log", options.opensm_logs,
                  fmt::format("A log to include (default: {})", default_opensm_log));
      command.add("--local", checkup.local, "Ask neither Slurm nor any other node");
      command.add("--sysfs", checkup.sysfs, "The directory that stands for /sys/class/infiniband");
      command.add("--dry-run", options.dry_run, "List the files, and write nothing");
      command.add("--json", options.json, "Print JSON");
      command.action([&options] { return make_report(options); });
    });

}  // namespace
}  // namespace sharedio
