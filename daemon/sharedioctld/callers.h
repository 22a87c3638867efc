// Who calls, and how much each may. Every node has the same key, so a signature shows only the
// user. The machine is told by the address that its connection comes from.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "common/core/time.h"

namespace sharedio {

// The peer of this socket as a number, with no IPv6 prefix before an IPv4 address.
std::string peer_address(int fd);

class Callers {
 public:
  // A place for one more connection from there, for as long as the result is held. Null if it has
  // too many.
  std::shared_ptr<void> admit(const std::string& address);

  // Whether `name` resolves to `address`. A match is remembered.
  bool is_at(const std::string& name, const std::string& address);

  struct Allowance {
    double burst;
    double per_second;
  };
  // Throws if the account has stored more rows of late than it may.
  void charge(const std::string& account, std::size_t rows, Allowance allowance, Uptime now);

 private:
  struct Account {
    double spent = 0;
    Uptime when{};
  };

  std::mutex mutex_;
  std::map<std::string, std::size_t> connections_;
  std::map<std::string, std::string> matches_;
  std::map<std::string, Account> accounts_;
};

}  // namespace sharedio
