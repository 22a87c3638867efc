// Any text is either refused with the file's name, or is a baseline that can be compared and saved.
#include "common/core/error.h"
#include "common/sweep/examine.h"
#include "tests/fuzz/fuzz.h"

void sharedio::fuzz(std::string_view input) {
  using namespace sweep;
  static const Plant plant = make_plant({.switches = {{0x10, "leaf", 36}, {0x20, "spine", 36}},
                                         .cables = {{{0x10, 2}, {0x20, 1}}, {{0x20, 1}, {0x10, 2}}},
                                         .adapters = {{{0x10, 1}, 1, 2, 1, "n1 mlx5_0"}}},
                                        {});
  Cabling cabling;
  try {
    cabling = read_cabling(input, "cabling");
  } catch (const InputError& error) {
    return require(std::string_view(error.what()).starts_with("cabling"));
  }
  require(examine(plant, {}, &cabling).size() <= cabling.size() + plant.links.size());
  require(read_cabling(format_cabling(cabling), "cabling").size() == cabling.size());
}
