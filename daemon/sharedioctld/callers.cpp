#include "daemon/sharedioctld/callers.h"

#include <netdb.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <stdexcept>

#include "common/core/text.h"

namespace sharedio {
namespace {

constexpr std::size_t max_connections_each = 16;

std::string as_number(const sockaddr* address, socklen_t size) {
  constexpr std::string_view mapped = "::ffff:";
  std::array<char, NI_MAXHOST> text{};
  ::getnameinfo(address, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  const std::string_view number = text.data();
  return std::string(
      number.starts_with(mapped) && contains(number, ".") ? number.substr(mapped.size()) : number);
}

bool resolves_to(const std::string& name, const std::string& address) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (::getaddrinfo(name.c_str(), nullptr, &hints, &first) != 0) return false;
  const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> owner(first, ::freeaddrinfo);
  for (const addrinfo* found = first; found != nullptr; found = found->ai_next) {
    if (as_number(found->ai_addr, found->ai_addrlen) == address) return true;
  }
  return false;
}

}  // namespace

std::string peer_address(int fd) {
  sockaddr_storage peer{};
  socklen_t size = sizeof peer;
  ::getpeername(fd, reinterpret_cast<sockaddr*>(&peer), &size);
  return as_number(reinterpret_cast<sockaddr*>(&peer), size);
}

std::shared_ptr<void> Callers::admit(const std::string& address) {
  const std::lock_guard lock(mutex_);
  if (connections_[address] >= max_connections_each) return nullptr;
  ++connections_[address];
  return {this, [this, address](void*) {
            const std::lock_guard leaving(mutex_);
            if (--connections_[address] == 0) connections_.erase(address);
          }};
}

bool Callers::is_at(const std::string& name, const std::string& address) {
  if (name == address) return true;
  std::unique_lock lock(mutex_);
  if (const auto known = matches_.find(address); known != matches_.end() && known->second == name)
    return true;
  lock.unlock();
  if (!resolves_to(name, address)) return false;
  lock.lock();
  matches_[address] = name;
  return true;
}

void Callers::charge(const std::string& account, std::size_t rows, Allowance allowance,
                     Uptime now) {
  const std::lock_guard lock(mutex_);
  auto& [spent, when] = accounts_[account];
  const std::chrono::duration<double> passed = now - std::min(when, now);
  spent = std::max(0.0, spent - passed.count() * allowance.per_second);
  when = now;
  if (spent >= allowance.burst)
    throw std::runtime_error("this machine has sent too much: try again later");
  spent += static_cast<double>(std::max<std::size_t>(rows, 1));
}

}  // namespace sharedio
