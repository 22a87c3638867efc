// A command line. CLI11 does the parsing, behind this header because it is slow to compile.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "common/core/text.h"

namespace CLI {
class App;
}

namespace sharedio {

inline constexpr int exit_ok = 0;
inline constexpr int exit_fault = 1;  // A refusal, or a fault found.
inline constexpr int exit_usage = 2;

class Command {
 public:
  enum class Need { optional, required };

  // Parses, runs the action of the command that was named, and turns exceptions into exit codes.
  static int main(int argc, char** argv, const std::string& summary,
                  const std::function<void(Command)>& define);

  // Storage for this command's options, alive until its action has run.
  template <typename Options>
  Options& options() {
    auto options = std::make_shared<Options>();
    state_->kept.push_back(options);
    return *options;
  }

  // A name with leading dashes is an option, and one without is positional. A list option can be
  // repeated. A positional list takes all that is left, and the words after -- exactly as they are.
  void add(const std::string& name, bool& flag, const std::string& help);
  void add(const std::string& name, std::string& value, const std::string& help,
           Need need = Need::optional);
  void add(const std::string& name, Names& values, const std::string& help,
           Need need = Need::optional);
  // A number that is not negative.
  void add(const std::string& name, int& value, const std::string& help);
  void add(const std::string& name, std::optional<double>& value, const std::string& help);
  // One of `choices`, in any letter case.
  void add_choice(const std::string& name, std::string& value, const Names& choices,
                  const std::string& help, Need need = Need::optional);

  Command subcommand(const std::string& name, const std::string& summary);
  void action(std::function<int()> run);

 private:
  struct State {
    std::vector<std::shared_ptr<void>> kept;
    std::function<int()> chosen;
    Names after_dashes;
  };
  Command(CLI::App& app, State& state) : app_(&app), state_(&state) {}

  CLI::App* app_;
  State* state_;
  Names* list_ = nullptr;
  std::string required_list_;
};

}  // namespace sharedio
