// How a fabric differs from its baseline.
#include <fmt/core.h>

#include <set>

#include "common/sweep/examine.h"
#include "common/topology/disjoint_sets.h"

namespace sharedio::sweep {
namespace {

constexpr const char* if_meant = "if that is meant, save the baseline again";

class Difference {
 public:
  Difference(const Plant& plant, const Cabling& baseline)
      : plant_(plant), is_old_(plant.links.size()) {
    for (const auto& old : baseline) {
      const Link* now = plant.link_from(old.upper.at);
      if (now == nullptr) now = plant.link_from(old.lower.at);
      if (now != nullptr && is_same(old, *now)) {
        is_old_[plant.link_at.at(now->upper.at)] = true;
        if (gigabits_of(now->rate) == 0 || gigabits_of(now->rate) >= gigabits_of(old.rate))
          continue;
        flaws_.push_back(flaw_of(plant, *now, "slow",
                                 fmt::format("it ran at {}, and runs at {}", old.rate, now->rate),
                                 "reseat the cable, and swap it if it stays slow"));
      } else {
        gone_.push_back(&old);
      }
    }
  }

  Flaws run() {
    note_moves();
    note_missing_switches();
    for (const Link* old : gone_) {
      Flaw& flaw = flaws_.emplace_back(
          Flaw{{"missing"},
               {old->lower, old->upper},
               fmt::format("{} no longer leads to {}", describe(old->upper), describe(old->lower)),
               old->lower.is_switch ? "reseat it at both ends"
                                    : "see whether the node runs, and reseat its cable"});
      flaw.nodes = old->nodes;
      if (old->nodes.empty() && plant_.has_switch(old->lower.at.guid))
        flaw.nodes = plant_.nodes_below(plant_.switch_of(old->lower.at.guid));
    }
    for (std::size_t i = 0; i < is_old_.size(); ++i) {
      if (!is_old_[i])
        flaws_.push_back(flaw_of(plant_, plant_.links[i], "new", "the cable is new", if_meant));
    }
    return std::move(flaws_);
  }

 private:
  // An adapter that has been swapped has another GUID.
  static bool is_same(const Link& old, const Link& now) {
    if (old.lower.at == now.upper.at) return old.upper.at == now.lower.at;
    return old.upper.at == now.upper.at &&
           (old.lower.at == now.lower.at ||
            (!old.lower.is_switch && old.lower.name == now.lower.name));
  }

  // A cable that has kept one end. The lower end comes first, so that two swapped cables are two.
  void note_moves() {
    for (const auto side : {&Link::lower, &Link::upper}) {
      std::erase_if(gone_, [&](const Link* old) {
        const auto now = plant_.link_at.find((old->*side).at);
        if (now == plant_.link_at.end() || is_old_[now->second]) return false;
        is_old_[now->second] = true;
        const End& left = side == &Link::lower ? old->upper : old->lower;
        flaws_.push_back(flaw_of(plant_, plant_.links[now->second], "moved",
                                 fmt::format("{} led to {}", describe(old->*side), describe(left)),
                                 fmt::format("move it back; {}", if_meant)));
        return true;
      });
    }
  }

  bool is_lost(const End& end) const { return end.is_switch && !plant_.has_switch(end.at.guid); }

  // Switches that have gone together, as a leaf and the virtual ones on it, are one flaw.
  void note_missing_switches() {
    std::map<Guid, std::size_t> numbers;
    const auto number_of = [&](const End& end) {
      return numbers.emplace(end.at.guid, numbers.size()).first->second;
    };
    topology::DisjointSets groups(2 * gone_.size());
    for (const Link* old : gone_) {
      if (is_lost(old->lower) && is_lost(old->upper))
        groups.join(number_of(old->lower), number_of(old->upper));
    }
    std::map<std::size_t, std::vector<const Link*>> cables;
    std::erase_if(gone_, [&](const Link* old) {
      const End& end = is_lost(old->upper) ? old->upper : old->lower;
      if (is_lost(end)) cables[groups.find(number_of(end))].push_back(old);
      return is_lost(end);
    });
    for (const auto& [group, links] : cables) note_missing_switch(links);
  }

  void note_missing_switch(const std::vector<const Link*>& links) {
    // The virtual switch of a tray is no switch to an admin.
    const auto trays = std::ranges::find_if(links, [&](const Link* old) {
      return old->lower.is_switch && !old->nodes.empty() && !is_lost(old->upper);
    });
    if (trays != links.end()) return gone_.push_back(*trays);
    Flaw flaw{.codes = {"switch-missing"}, .next = "look at its power, and then at its cables"};
    std::set<std::string> nodes;
    std::vector<End> neighbours;
    for (const Link* old : links) {
      nodes.insert(old->nodes.begin(), old->nodes.end());
      for (const End* end : {&old->lower, &old->upper}) {
        if (end->is_switch && !is_lost(*end)) neighbours.push_back(*end);
      }
      if (plant_.has_switch(old->lower.at.guid)) {
        for (auto& node : plant_.nodes_below(plant_.switch_of(old->lower.at.guid)))
          nodes.insert(std::move(node));
      }
    }
    const Link& top = **std::ranges::max_element(links, {}, [&](const Link* old) {
      return std::pair(!is_lost(old->upper), old->lower.is_switch);
    });
    flaw.ends.push_back(is_lost(top.upper) ? top.upper : top.lower);
    flaw.ends.front().at.number = 0;
    flaw.seen =
        fmt::format("{} is gone, with {} cables", describe(flaw.ends.front()), links.size());
    flaw.ends.insert(flaw.ends.end(), neighbours.begin(), neighbours.end());
    flaw.nodes.assign(nodes.begin(), nodes.end());
    flaws_.push_back(std::move(flaw));
  }

  const Plant& plant_;
  std::vector<bool> is_old_;  // For each of the plant's links.
  std::vector<const Link*> gone_;
  Flaws flaws_;
};

// A switch that has been swapped has its name, and another GUID.
Cabling with_new_switches(Cabling baseline, const Plant& plant) {
  std::map<std::string, Guid> fresh;
  std::set<Guid> known;
  for (const auto& link : baseline) known.insert({link.lower.at.guid, link.upper.at.guid});
  for (SwitchId id = 0; id < plant.heights.size(); ++id) {
    if (const End whole = plant.whole(id); !known.contains(whole.at.guid))
      fresh[whole.name] = whole.at.guid;
  }
  for (auto& link : baseline) {
    for (End* end : {&link.lower, &link.upper}) {
      if (end->is_switch && !plant.has_switch(end->at.guid) && fresh.contains(end->name))
        end->at.guid = fresh.at(end->name);
    }
  }
  return baseline;
}

}  // namespace

Flaws examine_cabling(const Plant& plant, const Cabling& baseline) {
  return Difference(plant, with_new_switches(baseline, plant)).run();
}

}  // namespace sharedio::sweep
