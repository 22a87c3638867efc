// ClientPolicy=power-off: the host switches its clients off before its reset, and on afterwards.
// The `off` of its claim and that of each client's record say whom it owes power.
#pragma once

#include "common/protocol/round.h"

namespace sharedio {

Names switched_off(const Claim& claim, const Rules& rules);

// Whether the claim has had to change. It comes first, so that after our reboot we know whom we owe
// power, whatever has become of the clients' reasons.
bool note_clients_to_switch(const Facts& facts, Memory& memory);
// Why it is not known yet whether a client is to be switched. Empty if it is.
std::string doubt_about_power(const Facts& facts, const Memory& memory);
Decision power_clients_off(const Facts& facts, const Memory& memory);
Decision power_clients_on(const Facts& facts, Memory& memory);

// For a client that its host has switched on again, or has failed to.
Changes note_power(const Node& client, WallTime now);
Changes note_no_power(const Node& client, const std::string& error);

}  // namespace sharedio
