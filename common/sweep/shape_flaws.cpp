// What a fat tree's own regularity shows, with no baseline.
#include <fmt/core.h>

#include <set>

#include "common/sweep/examine.h"

namespace sharedio::sweep {
namespace {

struct Fit {
  std::map<SwitchId, std::size_t> above;  // Its cables to each.
  std::size_t up = 0;
  std::size_t down = 0;  // Adapters count too.
  bool is_explained = false;
};

// The highest count that two switches have, and one in `part` of them. Of only two, the higher.
std::optional<std::size_t> usual_among(const std::vector<std::size_t>& counts, std::size_t part) {
  std::map<std::size_t, std::size_t> votes;
  for (const auto count : counts) ++votes[count];
  std::optional<std::size_t> usual;
  for (const auto& [count, times] : votes) {
    if (part * times >= counts.size() && (times > 1 || counts.size() <= 2)) usual = count;
  }
  return usual;
}

// "leaf1" and "leaf2" are of one family.
std::string family_of(std::string name) {
  std::erase_if(name, [](char c) { return c >= '0' && c <= '9'; });
  return name;
}

class Shape {
 public:
  Shape(const Plant& plant, const Flaws& known) : plant_(plant), fits_(plant.heights.size()) {
    for (SwitchId id = 0; id < fits_.size(); ++id) fits_[id].down = plant.graph.switches[id].hosts;
    for (const auto& link : plant.links) {
      if (link.kind != Link::Kind::uplink ||
          plant.heights[link.lower_switch] == plant.heights[link.upper_switch])
        continue;
      ++fits_[link.lower_switch].above[link.upper_switch];
      ++fits_[link.lower_switch].up;
      ++fits_[link.upper_switch].down;
    }
    for (const auto& flaw : known) {
      for (const auto& end : flaw.ends) {
        if (plant.has_switch(end.at.guid) && plant.link_from(end.at) == nullptr)
          fits_[plant.switch_of(end.at.guid)].is_explained = true;
      }
    }
  }

  Flaws run() {
    note_strays();
    std::map<std::array<std::size_t, 3>, std::vector<SwitchId>> alike;
    for (SwitchId id = 0; id < fits_.size(); ++id) {
      if (plant_.heights[id] <= 1 && fits_[id].up > 0)
        alike[{plant_.heights[id], ports_of(id), plant_.pods[id]}].push_back(id);
    }
    std::map<std::array<std::size_t, 2>, std::vector<SwitchId>> pods;
    for (const auto& [key, ids] : alike) {
      compare_switches(ids);
      if (key[0] == 0 && ids.size() > 1) pods[{key[1], most_down(ids)}].push_back(typical(ids));
    }
    for (const auto& [key, leaves] : pods) compare_pods(leaves);
    for (const auto& [above, ids] : short_spines_) note_short_spines(ids);
    return std::move(flaws_);
  }

 private:
  std::size_t ports_of(SwitchId id) const {
    return plant_.fabric.switches[plant_.graph.switches[id].chip].ports;
  }
  std::size_t most_down(const std::vector<SwitchId>& ids) const {
    std::size_t most = 0;
    for (const SwitchId id : ids) most = std::max(most, fits_[id].down);
    return most;
  }
  std::optional<std::size_t> usual_up(const std::vector<SwitchId>& ids,
                                      std::size_t part = 4) const {
    std::vector<std::size_t> counts;
    counts.reserve(ids.size());
    for (const SwitchId id : ids) counts.push_back(fits_[id].up);
    return usual_among(counts, part);
  }
  SwitchId typical(const std::vector<SwitchId>& ids) const {
    const auto usual = usual_up(ids);
    return *std::ranges::max_element(ids, {}, [&](SwitchId id) {
      return std::tuple(fits_[id].up == usual, fits_[id].above.size() * (is_stray(id) ? 0 : 1),
                        fits_[id].down);
    });
  }
  bool is_stray(SwitchId leaf) const {
    return std::ranges::count(plant_.strays, leaf, &topology::Stray::leaf) > 0;
  }

  void note_strays() {
    for (const auto& [leaf, spine, joins_leaves] : plant_.strays) {
      for (const auto& link : plant_.links) {
        if (link.kind != Link::Kind::uplink || link.lower_switch != leaf ||
            link.upper_switch != spine)
          continue;
        flaws_.push_back(
            flaw_of(plant_, link, "wrong-pod",
                    joins_leaves ? "it joins two leaves" : "it leads into another pod",
                    fmt::format("move it to a spine of the pod of {}", link.lower.name)));
      }
    }
  }

  void compare_switches(const std::vector<SwitchId>& ids) {
    const auto usual = usual_up(ids);
    const SwitchId typical_id = typical(ids);
    const Fit& model = fits_[typical_id];
    const auto family = [&](SwitchId id) { return family_of(plant_.graph.switches[id].name); };
    for (const SwitchId id : ids) {
      const Fit& fit = fits_[id];
      if (!usual || fit.up >= *usual || fit.is_explained) continue;
      // One that carries less may be meant to have fewer. By its name, its nodes may only be off.
      const bool is_lighter =
          fit.down * *usual <= model.down * fit.up || 2 * fit.down <= model.down;
      if (is_lighter && family(id) != family(typical_id)) continue;
      const Fit* whole = plant_.heights[id] == 0 ? &model : fuller_spine(fit, *usual);
      if (whole == nullptr) {
        short_spines_[fit.above].push_back(id);
        usual_[id] = *usual;
        continue;
      }
      Flaw flaw = short_of_uplinks(id, *usual);
      bool is_explained = true;
      for (const auto& [upper, count] : whole->above) {
        if (fit.above.contains(upper) && fit.above.at(upper) >= count) continue;
        flaw.ends.push_back(plant_.whole(upper));
        flaw.seen +=
            (flaw.ends.size() == 2 ? "; it lacks a cable to " : ", ") + flaw.ends.back().name;
        is_explained = is_explained && fits_[upper].is_explained;
      }
      if (!is_explained) flaws_.push_back(std::move(flaw));
    }
  }

  // One that has the same cores, and more cables to them or further ones.
  const Fit* fuller_spine(const Fit& fit, std::size_t usual) const {
    const Fit* fullest = &fit;
    for (const Fit& other : fits_) {
      const auto has = [&](const auto& entry) { return other.above.contains(entry.first); };
      if (other.up > fullest->up && other.up <= usual && std::ranges::all_of(fit.above, has))
        fullest = &other;
    }
    return fullest == &fit ? nullptr : fullest;
  }

  Flaw short_of_uplinks(SwitchId id, std::size_t usual) const {
    return {.codes = {"uplinks"},
            .ends = {plant_.whole(id)},
            .seen = fmt::format("{} has {} uplinks in place of {}", plant_.graph.switches[id].name,
                                fits_[id].up, usual),
            .next = "look for loose or dead cables on its ports that have no link",
            .nodes = plant_.nodes_below(id)};
  }

  // Spines of several pods that have the same cores left have lost the same one.
  void note_short_spines(const std::vector<SwitchId>& ids) {
    if (ids.size() == 1) return flaws_.push_back(short_of_uplinks(ids[0], usual_.at(ids[0])));
    note_missing_switch(ids,
                        "each has fewer uplinks than its peers, and the same switches above it");
  }

  // `leaves` has a typical one of each pod.
  void compare_pods(const std::vector<SwitchId>& leaves) {
    const auto usual = usual_up(leaves, 2);
    const std::size_t spines = fits_[typical(leaves)].above.size();
    for (const SwitchId leaf : leaves) {
      const Fit& fit = fits_[leaf];
      if (!usual || fit.up >= *usual || fit.above.size() >= spines || fit.is_explained) continue;
      std::vector<SwitchId> pod;
      for (SwitchId id = 0; id < fits_.size(); ++id) {
        if (plant_.heights[id] == 0 && plant_.pods[id] == plant_.pods[leaf]) pod.push_back(id);
      }
      note_missing_switch(pod,
                          fmt::format("these leaves have {} spines, and those of other pods {}",
                                      fit.above.size(), spines));
    }
  }

  void note_missing_switch(const std::vector<SwitchId>& below, std::string seen) {
    Flaw flaw{.codes = {"switch-missing"},
              .seen = std::move(seen),
              .next = "look for a dead switch above them, and at its power"};
    std::set<std::string> nodes;
    for (const SwitchId id : below) {
      flaw.ends.push_back(plant_.whole(id));
      for (auto& node : plant_.nodes_below(id)) nodes.insert(std::move(node));
    }
    flaw.nodes.assign(nodes.begin(), nodes.end());
    flaws_.push_back(std::move(flaw));
  }

  const Plant& plant_;
  std::vector<Fit> fits_;
  std::map<std::map<SwitchId, std::size_t>, std::vector<SwitchId>> short_spines_;
  std::map<SwitchId, std::size_t> usual_;  // The uplinks that each of those should have.
  Flaws flaws_;
};

}  // namespace

Flaws examine_shape(const Plant& plant, const Flaws& known) { return Shape(plant, known).run(); }

}  // namespace sharedio::sweep
