#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "gateway/proxy/handler.h"
#include "gateway/reads/value.h"
#include "views/view.h"

namespace freshet::gateway {

// Writes that have been acknowledged and are not in the database yet, as one loop's reads see them.
// Callbacks run on that loop, and may run at once.
class Overlay {
 public:
  struct Layer {
    std::string error;  // An error reply, which fails the read unless that is eventual.
    // Gives the value with the writes in it. Null if there are none.
    std::function<ValuePtr(const ValuePtr& stored)> apply;
  };

  virtual ~Overlay() = default;

  // False if the key has no such writes. Asked on every read, so it must be quick.
  virtual bool MayHold(const View& view, std::string_view key) = 0;
  // False if no gateway, here or elsewhere, can have such writes to the view's table.
  virtual bool Queued(const View& view) = 0;

  // The key's writes. Its stored value is read after `done`, and is never cached with them in it.
  // `view` and `key` last until `apply` has run.
  virtual void Read(const View& view, std::string_view key, std::function<void(Layer)> done) = 0;

  // Calls `done` with nothing once all earlier writes are in the database, else with an error
  // reply. For strong reads, and for commands that Redis must run itself.
  virtual void Flush(OnReply done) = 0;
};

}  // namespace freshet::gateway
