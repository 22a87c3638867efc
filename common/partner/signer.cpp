#include "common/partner/signer.h"

#include <fmt/core.h>
#include <munge.h>
#include <nettle/hmac.h>
#include <nettle/memops.h>
#include <sys/random.h>

#include <array>
#include <filesystem>
#include <memory>
#include <span>

#include "common/core/error.h"
#include "common/os/descriptor.h"
#include "common/os/file.h"

namespace sharedio {
namespace {

constexpr std::size_t min_key_size = 32;
constexpr std::size_t max_key_size = 8192;
constexpr std::size_t signature_length = std::size_t{2} * SHA256_DIGEST_SIZE;

using Allocated = std::unique_ptr<char, decltype(&std::free)>;

std::string in_hex(std::span<const std::uint8_t> data) {
  std::string text;
  for (const auto byte : data) text += fmt::format("{:02x}", byte);
  return text;
}

class Munge {
 public:
  explicit Munge(const std::string& socket) : context_(munge_ctx_create(), munge_ctx_destroy) {
    if (!context_) throw std::bad_alloc();
    if (!socket.empty()) munge_ctx_set(get(), MUNGE_OPT_SOCKET, socket.c_str());
  }
  munge_ctx_t get() const { return context_.get(); }
  void check(munge_err_t error) const {
    if (error == EMUNGE_SUCCESS) return;
    const char* detail = munge_ctx_strerror(get());
    throw std::runtime_error(fmt::format("munge: {}", detail ? detail : munge_strerror(error)));
  }

 private:
  std::unique_ptr<munge_ctx, decltype(&munge_ctx_destroy)> context_;
};

const std::uint8_t* bytes(std::string_view text) {
  return reinterpret_cast<const std::uint8_t*>(text.data());
}

}  // namespace

Signer::Signer(const Settings& settings) : munge_socket_(settings.munge_socket) {
  const std::string& file = settings.key_file;
  if (file.empty()) return;
  key_ = read_file(file, max_key_size);
  if (key_.size() < min_key_size) {
    throw InputError(fmt::format("{}: a key needs at least {} bytes", file, min_key_size));
  }
  using std::filesystem::perms;
  if ((std::filesystem::status(file).permissions() & perms::others_all) != perms::none) {
    throw InputError(file + ": a key must be closed to other users (chmod o=)");
  }
}

Signer Signer::with_key(std::string key) {
  Signer signer;
  signer.key_ = std::move(key);
  return signer;
}

std::string Signer::signature(std::string_view text) const {
  // Slurm's own key may be the one in use, so the label keeps our signatures apart from its.
  constexpr std::string_view label = "sharedio message\n";
  hmac_sha256_ctx context{};
  hmac_sha256_set_key(&context, key_.size(), bytes(key_));
  hmac_sha256_update(&context, label.size(), bytes(label));
  hmac_sha256_update(&context, text.size(), bytes(text));
  std::array<std::uint8_t, SHA256_DIGEST_SIZE> digest{};
  hmac_sha256_digest(&context, digest.size(), digest.data());
  return in_hex(digest);
}

std::string Signer::close(const std::string& text) const {
  if (!key_.empty()) return signature(text) + text;
  const Munge munge(munge_socket_);
  char* encoded = nullptr;
  const auto error =
      munge_encode(&encoded, munge.get(), text.data(), static_cast<int>(text.size()));
  const Allocated credential(encoded, std::free);
  munge.check(error);
  return credential.get();
}

Signed Signer::open(const std::string& line) const {
  if (!key_.empty()) {
    std::string text = line.substr(std::min(line.size(), signature_length));
    if (text.empty() || memeql_sec(line.data(), signature(text).data(), signature_length) == 0) {
      throw std::runtime_error("wrong signature");
    }
    return {.text = std::move(text), .writer = 0};
  }
  const Munge munge(munge_socket_);
  void* decoded = nullptr;
  int length = 0;
  Signed result;
  const auto error =
      munge_decode(line.c_str(), munge.get(), &decoded, &length, &result.writer, nullptr);
  const Allocated payload(static_cast<char*>(decoded), std::free);
  munge.check(error);
  if (payload) result.text.assign(payload.get(), length);
  return result;
}

std::string random_nonce() {
  std::array<std::uint8_t, 16> random{};
  if (::getrandom(random.data(), random.size(), 0) != std::ssize(random)) throw_errno("getrandom");
  return in_hex(random);
}

}  // namespace sharedio
