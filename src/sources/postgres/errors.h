#pragma once

#include <string_view>

#include "core/endpoint.h"
#include "core/error.h"

// PostgreSQL's failures as Errors.
namespace freshet::postgres {

// The SQLSTATE codes that callers tell apart.
inline constexpr std::string_view kUndefinedObject = "42704";
inline constexpr std::string_view kWrongState = "55000";
inline constexpr std::string_view kObjectInUse = "55006";
inline constexpr std::string_view kUndefinedFile = "58P01";

// A statement failed with SQLSTATE `state`. Messages that may quote a value are left out.
Error StatementError(std::string_view state, std::string_view message);

// A login failed. `message` is libpq's, in its verbose form.
Error LoginError(const Endpoint& endpoint, std::string_view message);

Error ConnectionLost(std::string_view reason);

}  // namespace freshet::postgres
