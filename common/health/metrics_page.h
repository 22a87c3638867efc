// Prometheus' text format. Outside text stays text in a label.
#pragma once

#include <fmt/core.h>

#include <map>
#include <optional>

#include "common/core/text.h"

namespace sharedio {

inline std::string label(std::string_view name, std::string_view value) {
  std::string text = fmt::format("{}=\"", name);
  for (const char c : printable(value)) {
    if (c == '\\' || c == '"') text += '\\';
    text += c;
  }
  return text + '"';
}

// The format wants the samples of one metric together, so they are gathered by name.
class Page {
 public:
  template <typename Number>
  void add(const std::string& name, const char* help, const std::string& labels, Number value) {
    std::string& text = metrics_[name];
    if (text.empty()) {
      text = fmt::format("# HELP sharedio_{0} {1}\n# TYPE sharedio_{0} {2}\n", name, help,
                         name.ends_with("_total") ? "counter" : "gauge");
    }
    text +=
        fmt::format("sharedio_{}{} {}\n", name, labels.empty() ? "" : "{" + labels + "}", +value);
  }

  // What is unknown has no sample.
  template <typename Number>
  void add(const std::string& name, const char* help, const std::string& labels,
           std::optional<Number> value) {
    if (value) add(name, help, labels, *value);
  }

  std::string text() const {
    std::string all;
    for (const auto& [name, text] : metrics_) all += text;
    return all;
  }

 private:
  std::map<std::string, std::string> metrics_;
};

}  // namespace sharedio
