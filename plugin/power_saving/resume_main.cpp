#include "plugin/power_saving/program.h"

int main(int argc, char** argv) {
  return sharedio::power_saving_main(
      argc, argv, "Slurm's ResumeProgram: powers hosts on first, and gates their reboots.",
      sharedio::resume);
}
