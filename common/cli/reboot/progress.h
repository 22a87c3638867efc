// What `sharedio reboot` shows: a line or a JSON object for each event, and on a terminal a board
// of the trays under way, which is redrawn below them.
#pragma once

#include "common/roll/roll.h"

namespace sharedio {

class Progress {
 public:
  // `name` is the roll's, if it has one.
  Progress(const std::vector<Tray>& trays, std::string name, bool json);

  void show(const std::vector<Move>& moves, const std::vector<TrayMemory>& memories);
  void note(const std::string& text);
  void kill(const Job& job);
  // `outcome` is finished, stopped, interrupted or cancelled.
  void conclude(const std::vector<Move>& moves, const std::string& outcome, const std::string& why);

 private:
  void report(std::size_t tray, const Move& move, const TrayMemory& memory);
  std::string line(std::size_t tray, const Move& move) const;
  void draw_board(const std::vector<Move>& moves);
  void erase_board();

  const std::vector<Tray>& trays_;
  std::string name_;
  bool json_;
  bool live_;
  std::vector<Move> shown_;
  std::size_t board_lines_ = 0;
};

}  // namespace sharedio
