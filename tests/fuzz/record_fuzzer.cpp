// Any reason is safe to read, and comes back unchanged from under a record of ours.
#include "common/core/drain.h"
#include "tests/fuzz/fuzz.h"

void sharedio::fuzz(std::string_view input) {
  const std::string reason(input);
  if (const auto record = parse_record(reason)) {
    command_in(*record);
    const auto again = parse_record(format_record(*record));
    require(again && again->cause == record->cause && again->stage == record->stage &&
            again->next == record->next && again->job == record->job &&
            again->earlier.drain == record->earlier.drain);
  }
  const std::string earlier = without_reboot_marks(reason);
  const Record cover{.cause = Cause::link, .text = "n1 link down", .earlier = {earlier, true}};
  require(parse_record(format_record(cover)) == cover);
}
