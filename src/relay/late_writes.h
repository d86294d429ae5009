#pragma once

#include <cstdint>

#include "relay/steward.h"

namespace freshet::relay {

// Taking a partition's checkpoint does not stop the bulks that its last owner has sent to a search
// server, and a sweep cannot find a document that has yet to arrive. So this deletes every document
// that those bulks can hold, for the entries that start a new pass in `shared`. The deletes have a
// higher version than the bulks, whose writes then lose whenever they come.
//
// `seat` has just taken the partition's checkpoint, and has no plan yet.
void OutdoLateWrites(const Steward& steward, const TopicPlace& shared, int32_t partition,
                     Seat& seat);

}  // namespace freshet::relay
