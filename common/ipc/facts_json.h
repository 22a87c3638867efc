// The JSON form of trays, ports and Slurm's facts.
#pragma once

#include "common/core/port.h"
#include "common/core/slurm_facts.h"
#include "common/core/tray.h"
#include "common/ipc/json.h"

namespace sharedio {

NLOHMANN_JSON_SERIALIZE_ENUM(Role,
                             {{Role::none, "none"}, {Role::host, "host"}, {Role::client, "client"}})
NLOHMANN_JSON_SERIALIZE_ENUM(Adapter, {{Adapter::shared, "shared"}, {Adapter::split, "split"}})
NLOHMANN_JSON_SERIALIZE_ENUM(ClientPolicy, {{ClientPolicy::drain, "drain"},
                                            {ClientPolicy::reboot, "reboot"},
                                            {ClientPolicy::power_off, "power-off"}})
NLOHMANN_JSON_SERIALIZE_ENUM(NextState, {{NextState::none, nullptr},
                                         {NextState::resume, "resume"},
                                         {NextState::down, "down"}})
NLOHMANN_JSON_SERIALIZE_ENUM(JobState, {{JobState::running, "running"},
                                        {JobState::pending, "pending"},
                                        {JobState::configuring, "configuring"},
                                        {JobState::suspended, "suspended"},
                                        {JobState::completing, "completing"}})

// As it stands in a Comment.
inline void to_json(Json& out, const Claim& claim) { out = format_claim(claim); }
void from_json(const Json& in, Claim& claim);

SHAREDIO_JSON(Job, id, user, state, nodes, end, eligible, wants_reboot, start)

// What could not be read is null.
void to_json(Json& out, const Port& port);
void from_json(const Json& in, Port& port);

}  // namespace sharedio
