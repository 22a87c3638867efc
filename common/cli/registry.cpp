#include "common/cli/registry.h"

namespace sharedio {

std::map<std::string, Registration::Entry>& registered_commands() {
  static std::map<std::string, Registration::Entry> registered;
  return registered;
}

Registration::Registration(const char* name, const char* summary, void (*define)(Command)) {
  registered_commands()[name] = {summary, define};
}

std::string& config_path() {
  static std::string path = default_config_path;
  return path;
}

const Config& config() {
  static const Config loaded = load_config(config_path());
  return loaded;
}

}  // namespace sharedio
