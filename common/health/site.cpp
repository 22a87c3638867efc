#include "common/health/site.h"

#include <fmt/core.h>

#include <algorithm>

namespace sharedio {
namespace {

using enum Severity;

// No server shuts down, tests its memory and boots in less.
constexpr int least_resume_timeout = 120;

class Examiner {
 public:
  Examiner(const Site& site, const Config& config) : site_(site), settings_(config.settings) {
    if (std::ranges::any_of(config.trays, &Tray::shares_adapter)) {
      examine_reboots();
      examine_power_saving();
    }
    examine_launches();
    examine_plugins();
    examine_daemon();
  }

  Findings findings;

 private:
  std::string value(const char* key) const { return value_of(site_.keys, key); }

  bool has(const char* key, std::string_view flag) const {
    const std::string flags = lower(value(key));
    return std::ranges::count(split(flags, ','), flag) > 0;
  }

  // From 24.11 there may be several: Prolog[0], Prolog[1].
  std::string scripts(const std::string& key) const {
    std::string all;
    for (const auto& [name, path] : site_.keys) {
      if (name == key || name.starts_with(key + "[")) all += path + " ";
    }
    return all;
  }

  int number(const char* key, int otherwise) const {
    const std::string text = value(key);
    return parse_number<int>(split(text, ' ').front()).value_or(otherwise);
  }

  void add(const char* code, Severity severity, std::string seen, std::string cause,
           std::string next) {
    findings.push_back({code, severity, {}, std::move(seen), std::move(cause), std::move(next)});
  }

  // Arguments can hold passwords, so only the program is quoted.
  bool require_program(const char* code, const char* key, const std::string& ours,
                       const char* cause) {
    const std::string program = value(key).substr(0, value(key).find(' '));
    if (program.ends_with("/" + ours)) return true;
    add(code, fault, fmt::format("{} is {}", key, program.empty() ? "not set" : program), cause,
        fmt::format("set {} to the path of {} in slurm.conf", key, ours));
    return false;
  }

  void examine_reboots() {
    require_program("reboot-program", "RebootProgram", "sharedio-reboot",
                    "a host's reboot does not pass the gate, and kills its client's jobs");
    if (has("SlurmctldParameters", "reboot_from_controller") &&
        settings_.controller_reboot_command.empty()) {
      add("reboot-from-controller", fault,
          "reboot_from_controller is set, and ControllerRebootCommand is not",
          "the gate runs on the controller, and has no way to reboot a node from there",
          "set ControllerRebootCommand in sharedio.conf, or drop reboot_from_controller");
    }
    if (has("SlurmdParameters", "shutdown_on_reboot")) {
      add("shutdown-on-reboot", fault, "SlurmdParameters has shutdown_on_reboot",
          "slurmd stops even when the gate puts the reboot off", "remove it from slurm.conf");
    }
    if (number("ResumeTimeout", least_resume_timeout) < least_resume_timeout) {
      add("resume-timeout", warning, "ResumeTimeout is " + value("ResumeTimeout"),
          "a node that takes longer to reboot ends DOWN, and loses its next state",
          "set it above the time from a reboot to a stable link, such as 900");
    }
    if (value("ReturnToService") == "2") {
      add("return-to-service", warning, "ReturnToService is 2",
          "Slurm gives a DOWN node jobs again by itself, even one whose reboot timed out",
          "set ReturnToService=1 in slurm.conf");
    } else if (value("ReturnToService") == "0") {
      add("return-to-service", note, "ReturnToService is 0",
          "a node that was silent for a while stays DOWN until an admin resumes it",
          "set ReturnToService=1 in slurm.conf, unless that is meant");
    }
  }

  void examine_power_saving() {
    if (!site_.power_saving) return;
    const bool suspends = require_program("suspend-program", "SuspendProgram", "sharedio-suspend",
                                          "Slurm powers an idle host off under its client's jobs");
    const bool resumes =
        require_program("resume-program", "ResumeProgram", "sharedio-resume",
                        "a client wakes without its host, and a job's reboot bypasses the gate");
    for (const auto& [key, missing] :
         {std::pair("SuspendCommand", suspends && settings_.suspend_command.empty()),
          std::pair("ResumeCommand", resumes && settings_.resume_command.empty())}) {
      if (!missing) continue;
      add("power-command", fault, fmt::format("power saving is on, and {} is not set", key),
          "our program has no command to hand the nodes to",
          fmt::format("set {} in sharedio.conf to the site's own program", key));
    }
  }

  void examine_launches() {
    const bool in_job = has("PrologFlags", "runinjob");
    const std::string prologs = scripts("prolog");
    if (contains(prologs, "/sharedio-prolog")) {
      if (!contains(scripts("epilog"), "/sharedio-prolog") && (in_job || !site_.spank)) {
        add("epilog", warning, "Prolog is sharedio-prolog, and Epilog is not",
            "the daemon takes jobs that have ended for running", "make it the Epilog too");
      }
    } else if (in_job) {
      add("run-in-job", prologs.empty() ? fault : note,
          "PrologFlags has RunInJob, and Prolog is not sharedio-prolog",
          "Slurm skips the SPANK plugin, so nothing checks a job unless your Prolog calls ours",
          "set Prolog and Epilog to the path of sharedio-prolog, or call it from your scripts");
    } else if (!site_.spank) {
      return add("spank-missing", warning, site_.plugstack + " does not list spank_sharedio.so",
                 "a job that lands on a node without its link starts, and fails",
                 "add the line: required spank_sharedio.so");
    } else if (!site_.spank_required) {
      add("spank-optional", warning, "spank_sharedio.so is listed as optional",
          "Slurm ignores its refusal, and starts the job without a link", "list it as required");
    }
    if (!has("PrologFlags", "alloc")) {
      add("prolog-flags", warning, "PrologFlags lacks Alloc",
          "srun gives up while the prolog waits for the link", "add Alloc to PrologFlags");
    }
    if (!has("SchedulerParameters", "nohold_on_prolog_fail")) {
      add("prolog-hold", warning, "SchedulerParameters lacks nohold_on_prolog_fail",
          "a job that we refuse is held until an admin releases it",
          "add nohold_on_prolog_fail to SchedulerParameters");
    }
    if (value("JobRequeue") == "0" || lower(value("JobRequeue")) == "no") {
      add("job-requeue", note, "JobRequeue is 0", "a batch job that we refuse is not run again",
          "set JobRequeue=1, unless that is meant");
    }
    const auto wait = static_cast<int>(settings_.launch_wait_time.count());
    for (const char* key : {"PrologEpilogTimeout", "PrologTimeout"}) {
      if (number(key, wait + 1) > wait) continue;
      add("prolog-timeout", warning, fmt::format("{} is {}", key, value(key)),
          "Slurm kills the prolog while it waits for the link",
          fmt::format("raise it above LaunchWaitTime, which is {}", wait));
    }
  }

  // `mask` has the parts of the version that Slurm compares.
  void examine_build(const std::optional<InstalledPlugin>& plugin, unsigned mask) {
    const auto release = [](unsigned version) {
      return fmt::format("{}.{:02}.{}", version >> 16U, version >> 8U & 0xffU, version & 0xffU);
    };
    if (plugin && !plugin->version) {
      add("plugin-missing", fault, plugin->path + " is missing, or is no plugin",
          "Slurm's daemons do not start without it", "install it in Slurm's PluginDir");
    } else if (plugin && site_.version && ((*plugin->version ^ *site_.version) & mask) != 0) {
      add("plugin-release", fault,
          fmt::format("{} is built for Slurm {}, and this is {}", plugin->path,
                      release(*plugin->version), release(*site_.version)),
          "Slurm refuses the plugin, and its daemons do not start again",
          "rebuild slurm-sharedio against this Slurm");
    }
  }

  void examine_plugins() {
    examine_build(site_.spank, 0xffff00);
    examine_build(site_.node_features, 0xffffff);
    const std::string plugins = lower(value("NodeFeaturesPlugins"));
    if (contains(plugins, "sharedio") && plugins.find("helpers") < plugins.find("sharedio")) {
      add("plugin-order", warning, "NodeFeaturesPlugins lists helpers before sharedio",
          "helpers changes a feature before we are asked about the reboot",
          "list node_features/sharedio first");
    }
  }

  void examine_daemon() {
    if (value("AuthType") == "auth/slurm" && settings_.key_file.empty() && !site_.munge_runs) {
      add("no-key", fault, "AuthType is auth/slurm, munged does not run, and KeyFile is not set",
          "the daemons cannot authenticate each other", "set KeyFile in sharedio.conf");
    }
    if (settings_.mode == Mode::observe) {
      add("observe-mode", note, "Mode is observe", "the daemons log, and protect nothing",
          "set Mode=enforce in sharedio.conf once the logs look right");
    }
  }

  const Site& site_;
  const Settings& settings_;
};

}  // namespace

SlurmKeys parse_slurm_keys(std::string_view text) {
  SlurmKeys keys;
  for (const auto line : split(text, '\n')) {
    const auto equals = line.find('=');
    if (equals == std::string_view::npos) continue;
    const auto value = trim(line.substr(equals + 1));
    if (!value.empty() && value != "(null)")
      keys.emplace(lower(trim(line.substr(0, equals))), value);
  }
  return keys;
}

std::string value_of(const SlurmKeys& keys, std::string_view key) {
  const auto found = keys.find(lower(key));
  return found == keys.end() ? std::string() : found->second;
}

std::optional<unsigned> parse_slurm_version(std::string_view text) {
  const auto parts = split(split(split(trim(text), ' ').back(), '-').front(), '.');
  unsigned version = 0;
  for (const auto part : parts) {
    const auto number = parse_number<std::uint8_t>(part);
    if (!number || parts.size() != 3) return std::nullopt;
    version = version << 8U | *number;
  }
  return version;
}

Findings examine_site(const Site& site, const Config& config) {
  return Examiner(site, config).findings;
}

}  // namespace sharedio
