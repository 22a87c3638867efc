// The thread that sweeps the fabric every SweepTime, and logs what is new since the last sweep.
#pragma once

#include <set>

#include "common/sweep/examine.h"
#include "daemon/sharedioctld/fleet.h"
#include "daemon/sharedioctld/store.h"

namespace sharedio {

class FabricWatch {
 public:
  FabricWatch(std::string config_path, Store& store, const Latest<Fleet>& fleet,
              Latest<Leaves>& leaves)
      : config_path_(std::move(config_path)), store_(store), fleet_(fleet), leaves_(leaves) {}

  [[noreturn]] void run();

 private:
  void look();
  void note(const sweep::Flaws& flaws, const sweep::Plant& plant);

  const std::string config_path_;
  Store& store_;
  const Latest<Fleet>& fleet_;
  Latest<Leaves>& leaves_;

  // Of the last sweep.
  std::optional<sweep::Cabling> cabling_;
  sweep::CounterMap counters_;
  Uptime swept_{};
  std::set<std::string> logged_;
  std::string error_;
};

}  // namespace sharedio
