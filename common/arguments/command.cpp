#include "common/arguments/command.h"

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
    // CLI11 would split a word such as [a,b].
    char** const end = argv + argc;
    char** const dashes = std::find(argv, end, std::string_view("--"));
    if (dashes != end) state.after_dashes.assign(dashes + 1, end);
    app.parse(static_cast<int>(dashes - argv), argv);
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
  CLI::Option* option = app_->add_option(name, values, help);
  if (name.starts_with('-')) {
    option->allow_extra_args(false)->required(need == Need::required);
    return;
  }
  list_ = &values;
  if (need == Need::required) required_list_ = name;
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
  app_->callback([self = *this, run = std::move(run)] {
    const Names& more = self.state_->after_dashes;
    if (self.list_ == nullptr && !more.empty()) throw CLI::ExtrasError(more);
    if (self.list_ != nullptr) self.list_->insert(self.list_->end(), more.begin(), more.end());
    if (self.list_ != nullptr && self.list_->empty() && !self.required_list_.empty()) {
      throw CLI::RequiredError(self.required_list_);
    }
    self.state_->chosen = run;
  });
}

}  // namespace sharedio
