#include "daemon/arguments/command.h"

#include <CLI/CLI.hpp>

#include "common/core/error.h"
#include "common/os/log.h"

namespace sharedio {
namespace {
constexpr double max_number = 1e9;
}

int Command::main(int argc, char** argv, const std::string& summary,
                  const std::function<void(Command)>& define) {
  CLI::App app(summary, program_invocation_short_name);
  app.set_version_flag("--version", SHAREDIO_VERSION);
  State state;
  try {
    define(Command(app, state));
    app.parse(argc, argv);
    return state.chosen();
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? exit_ok : exit_usage;
  } catch (const InputError& error) {
    log_line(error.what());
    return exit_usage;
  } catch (const std::exception& error) {
    log_line(error.what());
    return exit_fault;
  }
}

void Command::add(const std::string& name, bool& flag, const std::string& help) {
  app_->add_flag(name, flag, help);
}

void Command::add(const std::string& name, std::string& value, const std::string& help, Need need) {
  app_->add_option(name, value, help)->required(need == Need::required)->default_str(value);
}

void Command::add(const std::string& name, Names& values, const std::string& help, Need need) {
  // CLI11's own lists split a word such as [a,b], and words must arrive as they were typed.
  const bool positional = !name.starts_with('-');
  app_->add_option(
          name, [&values](const CLI::results_t& words) { return values = words, true; }, help)
      ->type_name("TEXT")
      ->expected(1, positional ? CLI::detail::expected_max_vector_size : 1)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->required(need == Need::required);
}

void Command::add(const std::string& name, int& value, const std::string& help) {
  app_->add_option(name, value, help)
      ->check(CLI::Range(0, static_cast<int>(max_number)).description(""))
      ->capture_default_str();
}

void Command::add(const std::string& name, std::optional<double>& value, const std::string& help) {
  const auto store = [&value, name](const double& given) {
    if (!(given >= 0 && given <= max_number)) throw CLI::ValidationError(name, "out of range");
    value = given;
  };
  app_->add_option_function<double>(name, store, help)->type_name("NUMBER");
}

void Command::add_choice(const std::string& name, std::string& value, const Names& choices,
                         const std::string& help, Need need) {
  app_->add_option(name, value, help)
      ->transform(CLI::IsMember(choices, CLI::ignore_case))
      ->required(need == Need::required)
      ->default_str(value);
}

Command Command::subcommand(const std::string& name, const std::string& summary) {
  app_->require_subcommand(1);
  return {*app_->add_subcommand(name, summary)->fallthrough(), *state_};
}

void Command::action(std::function<int()> run) {
  app_->callback([state = state_, run = std::move(run)] { state->chosen = run; });
}

}  // namespace sharedio
