// Which nodes sharedio-suspend is switching off, and which hosts sharedio-resume is starting,
// whatever Slurm shows.
//
// The first marks a host, and then reads in Slurm that the whole tray sleeps. Slurm notes that a
// node is to wake, and then sharedio-resume looks for marks. So one of the two sees the other.
//
// A mark is a shared lock on one byte of the directory that holds sharedio.conf. SlurmUser needs no
// right to write for that, a new sharedio.conf does not disturb it, and it ends with its process.
#pragma once

#include <string>

#include "common/core/text.h"
#include "common/os/descriptor.h"

namespace sharedio {

class GoingOff {
 public:
  explicit GoingOff(const std::string& config_path);

  void mark(const Names& nodes);
  void unmark(const Names& nodes);
  // Whether another process has marked any of them.
  bool any_marked(const Names& nodes) const;

 private:
  Descriptor directory_;
};

}  // namespace sharedio
