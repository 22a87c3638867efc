// Any line gets one line of JSON in reply, and nothing that a user sends changes the daemon.
#include "common/ipc/json.h"
#include "daemon/sharediod/operations.h"
#include "tests/fuzz/daemon_state.h"
#include "tests/fuzz/fuzz.h"

void sharedio::fuzz(std::string_view input) {
  for (const char* node : {"n1", "n2"}) {
    SharedState shared(daemon_state(node), "");
    for (const auto line : split(input, '\n')) {
      const Memory before = memory_of(shared);
      for (const uid_t uid : {1000, 0}) {
        const std::string reply = answer_line(shared, line, {.uid = uid});
        require(!contains(reply, "\n") && parse_json_object(reply).contains("version"));
        require(uid == 0 || memory_of(shared) == before);
      }
    }
  }
}
