// Telling a stored roll what the admin wants, whoever drives it.
#pragma once

#include "common/controller/roll_store.h"

namespace sharedio {

// Stores the order, and returns it.
RollOrder give_order(const RollStore& store, Wish wish, bool retries = false);

// Waits until a driver has heard the order. For a detached roll, sharedioctld starts one if need
// be. False if there is none, so that the caller has to drive the roll itself.
bool await_driver(const RollStore& store, const RollOrder& order, bool detach);

// An admin has released these nodes. So a roll of this machine that has no driver to see that no
// longer counts their trays as failed.
void note_given_up(const Names& nodes);

void require_root_for(const std::string& what);

}  // namespace sharedio
