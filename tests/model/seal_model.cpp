// Searches every reachable state of the seal, with the shipped `advance`, `may_launch` and
// `merged`. docs/development/simulation.md has the bounds. Then it removes each safeguard in turn,
// and fails unless that gives a trace.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <unordered_set>

#include "common/protocol/seal.h"

namespace sharedio::model {
namespace {

enum class Without {
  nothing,
  second_look,
  save,
  copy,
  first_reading,
  hosts_answer,
  comment,
  turns,
  settling
};
constexpr std::array safeguards{"",
                                "reading the jobs after the seal",
                                "waiting for Slurm to save",
                                "a node's own copy",
                                "a new daemon's first reading",
                                "the host's answer to a command",
                                "the seal in the Comment",
                                "claims that block each other",
                                "waiting after a start of slurmctld"};

struct Owners {
  const char* story;
  std::array<ClaimKind, 2> kinds;
  bool first_is_host;
};
constexpr Owners pairs[] = {
    {"the host's reboot and a guard", {ClaimKind::reboot, ClaimKind::guard}, true},
    {"the host's reboot and a service", {ClaimKind::reboot, ClaimKind::service}, true},
    {"the controller's gate and a guard, with no job",
     {ClaimKind::reboot, ClaimKind::guard},
     false},
    {"two guards, with no job", {ClaimKind::guard, ClaimKind::guard}, false},
};

// Of each owner's claim, the `n` that a place has. Odd is sealed, and 0 is no copy.
using Copies = std::array<std::uint8_t, 2>;

enum class Turn : std::uint8_t { idle, called_host, called_client, read_node, acting, done };
enum class Word : std::uint8_t { silent, refused, uninformed, informed };
enum class Job : std::uint8_t { none, landed, asks_slurm, running };

struct Owner {
  std::uint8_t n = 0;
  Turn turn = Turn::idle;
  Word word = Word::silent;
  Copies hosts{};
  bool client_stored = false;
  std::uint8_t clients_other = 0;  // The client's copy of the other claim.
  Copies shown{};
  bool saved = false;
};

struct State {
  Copies slurm{};
  Copies disk{};  // What a crash of slurmctld goes back to.
  Copies host{};
  Copies client{};
  Word daemon = Word::informed;  // The host's. `refused` is dead.
  Job job = Job::none;
  bool job_on_host = false;
  std::array<Owner, 2> owners{};

  std::string_view bytes() const { return {reinterpret_cast<const char*>(this), sizeof *this}; }
};
static_assert(std::has_unique_object_representations_v<State>);

class Search {
 public:
  Search(const Owners& owners, Without without, int seals)
      : owners_(owners), without_(without), last_seal_{2 * seals - 1, 1} {}

  // The shortest way to a fault, or nothing.
  std::string run() {
    add({}, "");
    for (; at_ < states_.size(); ++at_) {
      const State state = states_[at_].state;
      if (const char* what = fault(state)) return trace(what);
      move_slurm(state);
      move_daemons(state);
      if (owners_.first_is_host) move_job(state);  // Two commands and a job are too many states.
      for (const int owner : {0, 1}) move_owner(state, owner);
    }
    return {};
  }
  std::size_t size() const { return states_.size(); }
  bool both_have_acted() const {
    return std::ranges::any_of(states_, [](const Step& step) {
      return std::ranges::all_of(step.state.owners, [](auto& o) { return o.turn >= Turn::acting; });
    });
  }

 private:
  struct Step {
    State state;
    std::size_t from;
    const char* name;
  };

  void add(const State& state, const char* name) {
    states_.push_back({state, at_, name});
    if (!seen_.insert(states_.size() - 1).second) states_.pop_back();
  }
  void step(State state, const char* name, const auto& change) {
    change(state);
    add(state, name);
  }

  std::string trace(const char* what) const {
    Names names{what};
    for (auto i = at_; i != 0; i = states_[i].from) names.emplace_back(states_[i].name);
    return join({names.rbegin(), names.rend()}, "; ");
  }

  const char* fault(const State& s) const {
    const auto acting = std::ranges::count(s.owners, Turn::acting, &Owner::turn);
    if (acting > 0 && s.job == Job::running) return "A JOB DIES";
    const bool exclusive = owners_.kinds[1] == ClaimKind::guard;
    return acting == 2 && exclusive ? "A FLASH IS CUT SHORT" : nullptr;
  }

  Claim claim(int owner, std::uint8_t n) const {
    return {.kind = owners_.kinds.at(owner),
            .id = owner == 0 ? "a" : "b",
            .n = n,
            .stage = n % 2 == 1 ? ClaimStage::sealed : ClaimStage::ended};
  }
  Claims claims(const Copies& copies) const {
    Claims all;
    for (const int owner : {0, 1}) {
      if (copies.at(owner) > 0) all.push_back(claim(owner, copies.at(owner)));
    }
    return all;
  }
  void merge(Copies& into, const Copies& more) const {
    for (const auto& newest : merged(claims(into), claims(more))) {
      into.at(newest.id == "a" ? 0 : 1) = newest.n;
    }
  }
  std::optional<Peer> peer(Word word, const Copies& copies) const {
    if (word < Word::uninformed) return std::nullopt;
    return Peer{.claims = claims(copies),
                .informed = word == Word::informed || without_ == Without::first_reading};
  }

  void move_slurm(const State& s) {
    step(s, "slurmctld saves", [](State& t) { t.disk = t.slurm; });
    step(s, "slurmctld crashes", [](State& t) { t.slurm = t.disk; });
  }

  // A client whose daemon is dead is one that loses every call, and reads nothing.
  void move_daemons(const State& s) {
    step(s, "the client reads Slurm", [&](State& t) { merge(t.client, t.slurm); });
    if (s.daemon == Word::refused) {
      return step(s, "the host's daemon starts", [](State& t) { t.daemon = Word::uninformed; });
    }
    step(s, "the host's daemon dies", [&](State& t) {
      t.daemon = Word::refused;
      Owner& own = t.owners[0];
      if (owners_.first_is_host && own.turn < Turn::acting) own = {.n = own.n};
    });
    step(s, "the host reads Slurm", [&](State& t) {
      merge(t.host, t.slurm);
      t.daemon = Word::informed;
    });
    step(s, "the host writes its copies", [&](State& t) { merge(t.slurm, t.host); });
  }

  // No drain is modelled, so a job may land at any moment.
  void move_job(const State& s) {
    if (s.job == Job::none) {
      step(s, "a job lands on the client", [](State& t) { t.job = Job::landed; });
      return step(s, "a job lands on the host", [](State& t) {
        t.job = Job::landed;
        t.job_on_host = true;
      });
    }
    step(s, "the job goes", [](State& t) {
      t.job = Job::none;
      t.job_on_host = false;
    });
    const std::string& node = s.job_on_host ? tray_.host : tray_.clients.front();
    const auto start = [](State& t) { t.job = Job::running; };
    if (s.job == Job::landed) {
      step(s, "the host does not vouch", [](State& t) { t.job = Job::asks_slurm; });
      const auto word = peer(s.daemon, s.host);
      if (word && vouches(&*word) && may_launch({}, &*word, nullptr, tray_, node).ready) {
        step(s, "the host lets it start", start);
      }
    } else if (s.job == Job::asks_slurm) {
      const Copies copy = without_ == Without::copy ? Copies{} : s.job_on_host ? s.host : s.client;
      const Node host{.name = tray_.host,
                      .claims = without_ == Without::comment ? Claims() : claims(s.slurm)};
      if (may_launch(claims(copy), nullptr, &host, tray_, node).ready) {
        step(s, "Slurm lets it start", start);
      }
    }
  }

  void move_owner(const State& s, int i) {
    const Owner& owner = s.owners.at(i);
    const bool is_host = i == 0 && owners_.first_is_host;
    if (is_host && s.daemon != Word::informed) return;
    Copies own{};
    own.at(i) = owner.n;
    const auto then = [&](const char* name, Turn turn, const auto& change) {
      step(s, name, [&](State& t) {
        t.owners.at(i).turn = turn;
        change(t, t.owners.at(i));
      });
    };
    const auto nothing = [](State&, Owner&) {};
    switch (owner.turn) {
      case Turn::idle:
        if (!is_host) then("a call to the host is lost", Turn::called_host, nothing);
        return then("an owner calls the host", Turn::called_host, [&](State& t, Owner& o) {
          o.word = t.daemon;
          if (t.daemon == Word::refused) return;
          merge(t.host, own);
          if (!is_host) o.hosts = t.host;
        });
      case Turn::called_host:
        then("a call to the client is lost", Turn::called_client, nothing);
        if (owner.n % 2 == 0) return;
        return then("the client stores a seal", Turn::called_client, [&](State& t, Owner& o) {
          merge(t.client, own);
          o.client_stored = true;
          if (o.word != Word::informed) o.clients_other = t.client.at(1 - i);
        });
      case Turn::called_client:
        return then("an owner reads the Comment", Turn::read_node, [&](State& t, Owner& o) {
          o.shown = t.slurm;
          o.saved = t.disk.at(i) == o.n;  // What SaveWatch proves.
        });
      case Turn::read_node:
        return decide(s, i, is_host);
      case Turn::acting:
        if (owners_.kinds.at(i) == ClaimKind::reboot) return;  // The search ends with the boot.
        return then("a command ends", Turn::done, [&](State& t, Owner& o) {
          ++own.at(i);
          o.n = own.at(i);
          merge(t.slurm, own);
        });
      case Turn::done:
        return;
    }
  }

  // The jobs are read last, just before this.
  void decide(const State& s, int i, bool is_host) {
    Owner owner = s.owners.at(i);
    if (is_host) owner.hosts = s.host;
    if (without_ == Without::turns)
      owner.hosts.at(1 - i) = owner.shown.at(1 - i) = owner.clients_other = 0;
    Copies own{};
    own.at(i) = owner.n;
    std::map<std::string, Peer> peers;
    if (const auto word = peer(owner.word, owner.hosts)) peers[tray_.host] = *word;
    Copies clients = own;
    clients.at(1 - i) = owner.clients_other;
    if (owner.client_stored) peers[tray_.clients.front()] = {.claims = claims(clients)};
    const bool is_gone = owner.word == Word::refused || without_ == Without::hosts_answer;
    const Names refused = is_gone ? Names{tray_.host} : Names();
    const Node host{.name = tray_.host, .claims = claims(owner.shown)};
    const Claim mine = claim(i, owner.n);
    const bool empty = s.job == Job::none || (mine.sealed() && without_ == Without::second_look);
    const bool saved = owner.saved || without_ == Without::save;
    // The one assumption about time: less than ResumeTimeout passes from a reboot's last reading to
    // the end of the shutdown.
    const Owner& first = s.owners[0];
    const bool lost_reboot = owners_.kinds[0] == ClaimKind::reboot && first.n % 2 == 1 &&
                             first.turn >= Turn::read_node && owner.shown[0] != first.n;
    const bool settled = !lost_reboot || without_ == Without::settling;
    const SealStep next = advance(mine, {tray_, peers, refused, host, empty, saved, settled}).step;

    const bool moves =
        next == SealStep::unseal || (next == SealStep::seal && owner.n < last_seal_.at(i));
    const char* name = next == SealStep::act ? "an owner acts"
                       : !moves              ? "an owner goes round again"
                       : mine.sealed()       ? "an owner unseals"
                                             : "an owner seals";
    step(s, name, [&](State& t) {
      own.at(i) += moves ? 1 : 0;
      t.owners.at(i) = {.n = own.at(i), .turn = next == SealStep::act ? Turn::acting : Turn::idle};
      if (is_host) merge(t.host, own);
      if (moves || next == SealStep::write) merge(t.slurm, own);
    });
  }

  struct ByState {
    const std::vector<Step>* states;
    std::string_view of(std::size_t i) const { return (*states)[i].state.bytes(); }
    std::size_t operator()(std::size_t i) const { return std::hash<std::string_view>()(of(i)); }
    bool operator()(std::size_t a, std::size_t b) const { return of(a) == of(b); }
  };

  const Tray tray_{.host = "host", .clients = {"client"}};
  const Owners& owners_;
  Without without_;
  std::array<int, 2> last_seal_;
  std::vector<Step> states_;
  std::unordered_set<std::size_t, ByState, ByState> seen_{0, ByState{&states_}, ByState{&states_}};
  std::size_t at_ = 0;
};

bool holds(int seals) {
  bool good = true;
  for (const auto& owners : pairs) {
    Search search(owners, Without::nothing, seals);
    const std::string trace = search.run();
    const bool lives = search.both_have_acted();
    fmt::print("{}: {} states, {}\n", owners.story, search.size(),
               !trace.empty() ? trace
               : lives        ? "no fault"
                              : "BUT THEY NEVER BOTH ACT");
    good = good && trace.empty() && lives;
  }
  for (std::size_t i = 1; i < safeguards.size(); ++i) {
    const std::string trace = Search(pairs[0], static_cast<Without>(i), seals).run();
    fmt::print("without {}: {}\n", safeguards.at(i), trace.empty() ? "NOT NOTICED" : trace);
    good = good && !trace.empty();
  }
  return good;
}

}  // namespace
}  // namespace sharedio::model

// The argument says how often the first owner may seal.
int main(int argc, char** argv) {
  using namespace sharedio;
  return model::holds(parse_number<int>(argc > 1 ? argv[1] : "").value_or(1)) ? 0 : 1;
}
