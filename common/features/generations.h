// CPU generations: how each is recognised, and when it came out.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace sharedio {

// `model` is x86's model, Arm's part or POWER's series. A CPU that the table lacks is named by its
// numbers, as in amd_f27m1, so that it still differs from every other. Empty without the numbers.
std::string generation_of(std::string_view vendor, int family, int model, int stepping);

// When servers of this generation first shipped. Nothing if the name is not in the table.
std::optional<std::chrono::year_month> release_of(std::string_view generation);

}  // namespace sharedio
