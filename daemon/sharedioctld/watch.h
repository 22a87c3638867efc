// The thread that looks the fleet over every WatchTime, and tells the site what needs a person.
// It changes nothing on the nodes or in Slurm.
#pragma once

#include <condition_variable>

#include "daemon/sharedioctld/fleet.h"
#include "daemon/sharedioctld/store.h"

namespace sharedio {

class Watch {
 public:
  Watch(std::string config_path, Config config, Store& store, Latest<Fleet>& fleet,
        Latest<Verdicts>& verdicts);

  [[noreturn]] void run();
  // From any thread.
  void begin_round();

 private:
  void look(bool is_whole);
  void reload();
  void read_cluster();
  // Returns those that have answered.
  std::set<std::string> ask_nodes(const Names& nodes);
  Names nodes_to_ask(bool is_whole) const;
  void judge(std::vector<Problem> found);
  void notify();
  void tidy();

  const std::string config_path_;
  Store& store_;
  Latest<Fleet>& fleet_;
  Latest<Verdicts>& verdicts_;

  Config config_;
  std::string config_error_;
  std::string notify_error_;  // Of the last round.
  SlurmView view_;
  Site site_;
  Briefs briefs_;
  std::map<std::string, Silence> silent_;
  std::unordered_map<std::string, std::string> numbers_;  // Of each NodeAddr that has answered.
  Problems problems_;
  Problems stored_;

  std::mutex mutex_;
  std::condition_variable woken_;
  bool is_woken_ = false;
};

}  // namespace sharedio
