// Sorting a list and merging its repeats.
#pragma once

#include <algorithm>
#include <vector>

namespace sharedio::topology {

// Leaves one item for each key. `absorb` gets the item that stays and each that goes.
template <typename Item, typename Key, typename Absorb>
void keep_one_of_each(std::vector<Item>& items, Key Item::*key, Absorb absorb) {
  if (!std::ranges::is_sorted(items, {}, key)) std::ranges::sort(items, {}, key);
  std::size_t kept = 0;
  for (auto& item : items) {
    if (kept > 0 && items[kept - 1].*key == item.*key) {
      absorb(items[kept - 1], item);
    } else if (auto& place = items[kept++]; &place != &item) {
      place = std::move(item);
    }
  }
  items.resize(kept);
}

}  // namespace sharedio::topology
