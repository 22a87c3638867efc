// The two ports: signed requests, and Prometheus' GET.
#include <fmt/core.h>

#include "common/health/metrics_page.h"
#include "common/partner/envelope.h"
#include "common/server/dropped.h"
#include "daemon/sharedioctld/desk.h"

namespace sharedio {
namespace {

// The server ends it with a newline.
std::string http_reply(const char* status, std::string_view body) {
  return fmt::format(
      "HTTP/1.1 {}\r\nContent-Type: text/plain; version=0.0.4\r\nContent-Length: {}\r\n"
      "Connection: close\r\n\r\n{}",
      status, trim(body).size() + 1, trim(body));
}

}  // namespace

Conversation signed_conversation(const Desk& desk, int fd) {
  const std::string address = peer_address(fd);
  const auto place = desk.callers.admit(address);
  if (!place) return {};
  const std::string nonce = random_nonce();
  const auto reply = [&desk, address, place, nonce,
                      used = false](const std::string& line) mutable -> std::optional<std::string> {
    try {
      if (std::exchange(used, true)) throw std::runtime_error("a second message");
      const Signer signer(desk.fleet.get()->settings);
      const OpenedRequest opened = open_request(signer, line, controller_name, nonce);
      return close_reply(signer, opened, controller_name,
                         answer(desk, opened.request, {opened.writer, address}));
    } catch (const std::exception& error) {
      log_dropped(error.what());
      return std::nullopt;
    }
  };
  return {.opening = greeting(nonce), .reply = reply, .blocks = [](const std::string&) {
            return true;
          }};
}

Conversation metrics_conversation(const Desk& desk) {
  const auto reply = [&desk](const std::string& request) {
    if (!request.starts_with("GET /metrics")) return http_reply("404 Not Found", "Try /metrics");
    const auto verdicts = desk.verdicts.get();
    Page page;
    if (verdicts->time != WallTime{}) {
      page.add("watch_timestamp_seconds", "When sharedioctld last judged the fleet.", "",
               verdicts->time.time_since_epoch().count());
    }
    return http_reply("200 OK", page.text() + verdicts->metrics);
  };
  return {.reply = reply, .is_http = true};
}

}  // namespace sharedio
