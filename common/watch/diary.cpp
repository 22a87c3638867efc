#include "common/watch/diary.h"

#include <fmt/core.h>

#include "common/protocol/request.h"

namespace sharedio {
namespace {

constexpr const char* unasked = "not asked of Slurm";

// What the admin gave as the reason of a reboot.
std::string own_words(const std::string& reason) {
  const auto record = parse_record(reason);
  if (record)
    return record->cause == Cause::roll ? record->text : own_words(record->earlier.reason);
  const std::string words = without_reboot_marks(reason);
  return words == reboot_requested || words == "resumed" ? "" : words;
}

bool has_failed(const Entry& entry) { return entry.result.starts_with("failed"); }

class Writer {
 public:
  Writer(Diary& diary, const Agent& agent, Now now)
      : diary_(diary),
        agent_(agent),
        memory_(agent.memory()),
        self_(agent.view().find(agent.rules().node)),
        own_(self_ != nullptr ? record_of(*self_) : std::nullopt),
        now_(now) {}

  void follow_boot() {
    if (diary_.has_arrived) return;
    if (!diary_.arrival && self_ != nullptr) diary_.arrival = arrival();
    if (!diary_.arrival || !diary_.last_boot) return;
    diary_.has_arrived = true;
    Entry arrived = std::exchange(diary_.arrival, std::nullopt).value();
    bool is_news =
        diary_.last_boot->empty() ? arrived.action == "reboot" : *diary_.last_boot != diary_.boot;
    for (Entry entry : std::vector(diary_.open)) {
      if (is_of_this_boot(entry)) continue;
      const bool is_reboot = entry.action == "reboot" && !has_failed(entry);
      is_news = is_news && !is_reboot;
      entry.result = is_reboot ? "rebooted" : entry.result + ", until the node booted";
      entry.ended = std::max(entry.time, now_.booted());
      put(entry);
    }
    if (is_news) put(arrived);
  }

  void follow_reboot() {
    const Request& request = memory_.request;
    auto entry = find("reboot");
    // The gate on the controller has sealed the tray by itself.
    const bool is_sealed = agent_.rules().tray.lends_adapter(agent_.rules().node) &&
                           std::ranges::any_of(memory_.claims, [&](const Claim& claim) {
                             return claim.kind == ClaimKind::reboot && claim.sealed() &&
                                    !claim.is_start() && !is_earlier_reboot(claim, memory_, now_);
                           });
    const bool is_served = request.phase == Phase::offering && request.record.boot != memory_.boot;
    const bool goes_on = (request.phase != Phase::none && !is_served) || is_sealed;
    if (!goes_on && entry && self_ != nullptr && !self_->has_reboot() && !memory_.gate_called) {
      const std::string how = lifted_record(*self_) ? "cancelled by a resume" : "cancelled";
      end(*entry, has_failed(*entry) ? entry->result + "; then " + how : how);
    }
    if (!goes_on) return;
    // It has been asked for anew.
    if (entry && has_failed(*entry) && request.record.stage != Stage::failed) {
      end(*entry, entry->result);
      entry.reset();
    }
    if (!entry) entry = begin_reboot();
    if (request.record.job != 0) note_job(entry->asked_by, request.record.job);
    if (request.watched_job != 0) note_obstacles(*entry);
    const bool resets =
        request.phase == Phase::resetting || (is_sealed && request.phase != Phase::committing);
    if (request.record.stage != Stage::failed) {
      entry->result = resets ? "rebooting" : "waiting";
    } else if (!request.record.text.empty()) {
      entry->result = request.record.text;
    }
    put(*entry);
  }

  void follow_link(const std::set<JobId>& hit) {
    const Link& link = memory_.link;
    auto entry = find("link down");
    const bool is_drained = is_drained_for(Cause::link);
    const bool is_stable = now_.uptime >= link.stable_at(agent_.rules().link_stable_time);
    diary_.awaits_link =
        !is_stable && (diary_.awaits_link || (own_ && !is_drained && own_->cause != Cause::health));
    // After a reset of ours, a link takes a while to return.
    const bool is_late =
        is_drained &&
        (!diary_.awaits_link || self_->reason_time + agent_.rules().adapter_wait_time < now_.wall);
    if (!entry && ((is_late && !is_stable) || !hit.empty())) {
      entry = begin("link down", link.up ? "it dropped and came back" : link.fault);
      entry->result = "lost";
    }
    if (!entry) return;
    for (const JobId job : hit) note_job(entry->hit, job);
    if (is_drained) entry->result = "drained";
    put(*entry);
    if (self_ != nullptr && !is_drained && is_stable) end(*entry, entry->result + ", and back");
  }

  void follow_drain(Cause cause) {
    const std::string action = headline_of({.cause = cause});
    auto entry = find(action);
    if (!entry && is_drained_for(cause) && !own_->text.empty()) {
      const std::string& text = own_->text;
      entry = begin(action, text.starts_with(action) ? text.substr(action.size() + 2) : text);
      entry->result = "drained";
      put(*entry);
    } else if (entry && self_ != nullptr && !is_drained_for(cause)) {
      end(*entry, own_ ? "drained, and then held for another cause" : "drained, and released");
    }
  }

 private:
  bool is_drained_for(Cause cause) const { return own_ && own_->cause == cause; }
  bool is_of_this_boot(const Entry& entry) const { return entry.id.starts_with(diary_.boot + "."); }

  std::optional<Entry> find(const std::string& action) const {
    for (const auto& entry : diary_.open) {
      if (entry.action == action && is_of_this_boot(entry)) return entry;
    }
    return std::nullopt;
  }

  Entry begin(std::string action, std::string reason) {
    return {.id = fmt::format("{}.{:06}", diary_.boot, ++diary_.counted),
            .time = now_.wall,
            .action = std::move(action),
            .reason = std::move(reason)};
  }

  // One job is enough for a request to wait, so it need not have read the others.
  void note_obstacles(Entry& entry) const {
    for (const auto& job : agent_.describe(now_).obstacles)
      note_job(entry.waited_for, job.id, job.user);
    for (const auto& [name, partner] : agent_.partners()) {
      if (!partner.peer || !is_stored(memory_.request.phase)) continue;
      for (const JobId job : partner.peer->jobs.value_or(std::vector<JobId>()))
        note_job(entry.waited_for, job);
    }
  }

  Entry begin_reboot() {
    const Request& request = memory_.request;
    if (request.unplanned) return begin("reboot", unasked);
    // A daemon that starts finds the gate's journal before it has read Slurm.
    if (self_ == nullptr) return begin("reboot", own_words(request.record.earlier.reason));
    Entry entry = begin("reboot", own_words(self_->reason));
    entry.uid = self_->reason_uid;
    return entry;
  }

  std::string boot_cause() const {
    if (self_->powering_up) return "for a job";
    if (!own_) return "Slurm shows no cause";
    const bool is_ours = own_->off || own_->since != WallTime{} || own_->cause == Cause::power;
    return is_ours ? "switched on by sharedio"
                   : fmt::format("while it was drained: {}", headline_of(*own_));
  }

  // The daemon starts before slurmd, so Slurm still shows the reboot that it has asked for.
  Entry arrival() {
    const bool is_asked = self_->reboot_issued && self_->reason_time <= now_.booted() + 1s;
    Entry entry =
        is_asked ? begin("reboot", own_words(self_->reason)) : begin("boot", boot_cause());
    entry.ended = now_.booted();
    entry.time = is_asked ? std::min(self_->reason_time, entry.ended) : entry.ended;
    entry.result = is_asked ? "rebooted" : "booted";
    if (is_asked) entry.uid = self_->reason_uid;
    return entry;
  }

  void end(Entry entry, std::string result) {
    entry.result = std::move(result);
    entry.ended = now_.wall;
    put(entry);
  }

  void put(Entry& entry) {
    if (std::ranges::count(diary_.open, entry) > 0) return;
    ++entry.revision;
    const auto is_same = [&](const Entry& other) { return other.id == entry.id; };
    std::erase_if(diary_.open, is_same);
    std::erase_if(diary_.unsent, is_same);
    if (entry.ended == WallTime{}) diary_.open.push_back(entry);
    diary_.unsent.push_back(entry);
    if (diary_.unsent.size() <= max_unsent_entries) return;
    diary_.unsent.erase(std::ranges::find_if(
        diary_.unsent, [](const Entry& other) { return other.ended != WallTime{}; }));
  }

  Diary& diary_;
  const Agent& agent_;
  const Memory& memory_;
  const Node* self_;
  std::optional<Record> own_;
  Now now_;
};

}  // namespace

void write_up(Diary& diary, const Agent& agent, const std::set<JobId>& hit, Now now) {
  Writer writer(diary, agent, now);
  writer.follow_boot();
  writer.follow_reboot();
  writer.follow_link(hit);
  writer.follow_drain(Cause::health);
  writer.follow_drain(Cause::partner_fault);
}

void take_up(Diary& diary, const Keepsake& keepsake) {
  if (diary.last_boot) return;
  diary.last_boot = keepsake.boot;
  for (const auto& entry : keepsake.open) {
    if (diary.open.size() < max_unsent_entries / 2 &&
        std::ranges::count(diary.open, entry.id, &Entry::id) == 0)
      diary.open.push_back(entry);
  }
}

void strike_sent(Diary& diary, const std::vector<Entry>& sent) {
  std::erase_if(diary.unsent,
                [&](const Entry& entry) { return std::ranges::count(sent, entry) > 0; });
}

}  // namespace sharedio
