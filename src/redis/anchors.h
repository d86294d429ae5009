#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "redis/slots.h"

// A Cluster cannot change two nodes in one step, so each primary has an anchor: a small hash in one
// of its slots, which repeats the checkpoint's `stamp` and `leases`. It fences the writes to that
// node, and it is lost or rolled back together with them. The checkpoint's field `anchors` lists
// their slots. docs/redis.md has the protocol.
namespace freshet::redis {

std::string AnchorKey(std::string_view checkpoint_key, Slot slot);

std::string EncodeAnchors(const std::vector<Slot>& slots);
std::vector<Slot> DecodeAnchors(std::string_view field);

}  // namespace freshet::redis
