// Clients of the HTTP API, as `load repeat` is of the gateway.
//
//   http_load http|https PORT CLIENTS SECONDS KEYS PREFIX
//     Each client gets PREFIX<id> for random ids from 1 to KEYS, one at a time on one connection.
//     Prints the seconds that it took and the number of replies, and fails on any but a 200.

#include <openssl/ssl.h>

#include <cstdio>
#include <random>
#include <string>

#include "client.h"
#include "crowd.h"

namespace load {
namespace {

void Repeat(const Words& args) {
  SSL_CTX* const tls = args[0] == "https" ? SSL_CTX_new(TLS_client_method()) : nullptr;
  const double seconds = std::stod(args[3]);
  Words requests;
  for (int id = 1; id <= std::stoi(args[4]); ++id) {
    requests.push_back(EncodeGet(args[5] + std::to_string(id)));
  }
  Crowd clients(std::stoi(args[1]), std::stoi(args[2]), tls);
  std::minstd_rand random(1);
  const auto ask = [&](uint32_t client) {
    clients[client].Send(requests[random() % requests.size()]);
  };

  const Clock::time_point start = Clock::now();
  for (uint32_t client = 0; client < clients.size(); ++client) ask(client);
  long answered = 0;
  while (SecondsSince(start) < seconds) {
    clients.Turn([&](uint32_t client) {
      if (!clients[client].ReceiveHttp()) return;
      ++answered;
      ask(client);
    });
  }
  std::printf("%f %ld\n", SecondsSince(start), answered);
}

}  // namespace
}  // namespace load

int main(int argc, char** argv) {
  load::Require(argc == 7, "bad arguments; see http_load.cc");
  load::Repeat({argv + 1, argv + argc});
}
