// Proof of who wrote a message: a munge credential, or an HMAC with a key that only root can read.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

#include "common/core/settings.h"

namespace sharedio {

struct Signed {
  std::string text;
  uid_t writer = 0;
};

class Signer {
 public:
  // Throws if the key file is unreadable, too short, or open to others.
  explicit Signer(const Settings& settings);
  static Signer with_key(std::string key);

  // One line, without its newline. Both throw on failure.
  std::string close(const std::string& text) const;
  Signed open(const std::string& line) const;

 private:
  Signer() = default;
  std::string signature(std::string_view text) const;

  std::string key_;
  std::string munge_socket_;
};

std::string random_nonce();

}  // namespace sharedio
