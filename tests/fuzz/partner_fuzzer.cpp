// Without the key no line is accepted. With it, any message is refused or answered.
#include "common/partner/envelope.h"
#include "common/runner/peer_json.h"
#include "daemon/sharediod/operations.h"
#include "tests/fuzz/daemon_state.h"
#include "tests/fuzz/fuzz.h"

namespace sharedio {
namespace {

template <typename Action>
bool is_accepted(const Action& action) {
  try {
    action();
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

// A whole call from the host to its client, as both ends make it.
void call(const Signer& signer, const Json& request) {
  const std::string line = close_request(signer, greeting("ours"), "n1", "theirs", request);
  require(!is_accepted([&] { open_request(signer, line, "n1", "a later nonce"); }));
  require(!is_accepted([&] { open_request(signer, line, "n2", "ours"); }));
  OpenedRequest opened;
  // The envelope can take the request past the limit on nesting.
  if (!is_accepted([&] { opened = open_request(signer, line, "n1", "ours"); })) return;

  SharedState shared(daemon_state("n1"), "");
  const Asker asker{.uid = opened.writer, .remote = true};
  const Json reply = answer(shared, opened.request, asker);
  require(open_reply(signer, close_reply(signer, opened, "n1", reply), "n1", "theirs").is_object());
  require(!memory_of(shared).gate_called);
  require(!answer(shared, {{"op", "status"}}, asker).contains("error"));
}

}  // namespace

void fuzz(std::string_view input) {
  static const Signer signer = Signer::with_key(std::string(32, 'k'));
  const std::string text(input);
  require(!is_accepted([&] { open_request(signer, text, "n1", "ours"); }));
  require(!is_accepted([&] { open_reply(signer, text, "n1", "ours"); }));
  is_accepted([&] { close_request(signer, text, "n1", "ours", {}); });

  const std::string line = signer.close(text);
  is_accepted([&] { open_request(signer, line, "n1", "ours"); });
  is_accepted([&] { open_reply(signer, line, "n1", "ours").at("peer").get<Peer>(); });

  Json request;
  if (is_accepted([&] { request = parse_json_object(text); })) call(signer, request);
}

}  // namespace sharedio
