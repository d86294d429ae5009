#include "gateway/writes/transactor.h"

#include "gateway/writes/row_store.h"

namespace freshet::gateway {

void Transactor::Use(const std::function<void(Writer&)>& use) {
  in_doubt_ = false;
  for (bool reused = writer_ != nullptr;; reused = false) {
    try {
      if (!writer_) writer_ = source_.OpenWriter();
      use(*writer_);
      return;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kUnavailable) throw;
      writer_.reset();
      if (!reused || in_doubt_) throw;
    }
  }
}

void Transactor::Run(bool patient, const std::function<void(Writer&)>& body) {
  Use([&](Writer& writer) {
    while (true) {
      try {
        writer.Begin(patient);
        body(writer);
        in_doubt_ = true;
        writer.Commit();
        in_doubt_ = false;
        return;
      } catch (const RowStore::Misjudged&) {
        writer.Rollback();
      } catch (const Error& error) {
        if (error.kind() == ErrorKind::kUnavailable) throw;
        in_doubt_ = false;
        writer.Rollback();
        throw;
      } catch (...) {
        writer.Rollback();
        throw;
      }
    }
  });
}

}  // namespace freshet::gateway
