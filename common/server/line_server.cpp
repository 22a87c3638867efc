#include "common/server/line_server.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <utility>
// Asio 1.74 forgets the header above.
#include <boost/asio/basic_socket_acceptor.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/read_until.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <list>
#include <thread>

#include "common/ipc/socket.h"

namespace sharedio {
namespace {

namespace asio = boost::asio;
using Protocol = asio::generic::stream_protocol;
using Error = boost::system::error_code;

// SOMAXCONN is only 128 in the C library of EL8.
constexpr int backlog = 4096;
constexpr Duration patience = 10s;
constexpr Duration accept_pause = 100ms;
constexpr Duration queue_pause = 5ms;

class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Protocol::socket socket, Conversation conversation)
      : socket_(std::move(socket)), conversation_(std::move(conversation)) {}

  void start() { conversation_.opening.empty() ? receive() : send(conversation_.opening, true); }
  bool privileged() const { return conversation_.privileged; }
  void close() {
    Error ignored;
    socket_.close(ignored);
    timer_.cancel();
  }

 private:
  void restart_timer() {
    timer_.expires_after(patience);
    timer_.async_wait([self = shared_from_this()](const Error& error) {
      if (!error) self->close();
    });
  }

  void receive() {
    restart_timer();
    asio::async_read_until(socket_, asio::dynamic_buffer(input_, max_request_size),
                           conversation_.is_http ? "\r\n\r\n" : "\n",
                           [self = shared_from_this()](const Error& error, std::size_t length) {
                             self->received(error, length);
                           });
  }

  void received(const Error& error, std::size_t length) {
    if (error == asio::error::not_found && !conversation_.too_long.empty()) {
      return send(conversation_.too_long, false);
    }
    // A last line needs no newline.
    if (error == asio::error::eof) length = input_.size();
    if (length == 0) return close();
    const std::string line = input_.substr(0, error ? length : length - 1);
    input_.erase(0, length);
    if (!conversation_.blocks(line)) return respond(conversation_.reply(line), !error);
    try {
      std::thread(&Connection::reply_from_thread, shared_from_this(), line, !error).detach();
    } catch (const std::system_error&) {
      close();
    }
  }

  // The connection goes back to the server's thread with the reply, so that it ends there.
  static void reply_from_thread(std::shared_ptr<Connection> self, const std::string& line,
                                bool goes_on) {
    auto reply = self->conversation_.reply(line);
    const auto executor = self->timer_.get_executor();
    asio::post(executor, [self = std::move(self), reply = std::move(reply), goes_on] {
      self->respond(reply, goes_on);
    });
  }

  void respond(const std::optional<std::string>& reply, bool goes_on) {
    reply ? send(*reply, goes_on) : close();
  }

  void send(const std::string& line, bool goes_on) {
    restart_timer();
    output_ = line + "\n";
    goes_on = goes_on && !conversation_.is_http;
    asio::async_write(socket_, asio::buffer(output_),
                      [self = shared_from_this(), goes_on](const Error& error, std::size_t) {
                        !error&& goes_on ? self->receive() : self->close();
                      });
  }

  Protocol::socket socket_;
  Conversation conversation_;
  asio::steady_timer timer_{socket_.get_executor()};
  std::string input_;
  std::string output_;
};

}  // namespace

std::uint32_t peer_uid(int fd) {
  ucred caller{.uid = static_cast<uid_t>(-1)};
  socklen_t size = sizeof caller;
  ::getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &caller, &size);
  return caller.uid;
}

class LineServer::Impl {
 public:
  Impl(const Protocol::endpoint& endpoint, Greeter greeter, Capacity capacity)
      : greeter_(std::move(greeter)), capacity_(capacity) {
    acceptor_.open(endpoint.protocol());
    ::fcntl(acceptor_.native_handle(), F_SETFD, FD_CLOEXEC);
    acceptor_.set_option(asio::socket_base::reuse_address(true));
    if (endpoint.protocol().family() == AF_INET6) acceptor_.set_option(asio::ip::v6_only(false));
    acceptor_.bind(endpoint);
    acceptor_.listen(backlog);
    accept();
  }

  void every(Duration interval, const std::function<void()>& task) {
    ticker_.expires_after(interval);
    ticker_.async_wait([this, interval, task](const Error&) {
      task();
      every(interval, task);
    });
  }

  void run() { io_.run(); }

 private:
  void accept_after(Duration pause) {
    pause_.expires_after(pause);
    pause_.async_wait([this](const Error&) { accept(); });
  }

  bool is_full() {
    if (open_.size() < capacity_.connections) return false;
    std::erase_if(open_, [](const auto& connection) { return connection.expired(); });
    return open_.size() >= capacity_.connections;
  }

  void accept() {
    if (capacity_.queues && is_full()) return accept_after(queue_pause);
    acceptor_.async_accept([this](const Error& error, Protocol::socket socket) {
      if (error) return accept_after(accept_pause);
      admit(std::move(socket));
      accept();
    });
  }

  void admit(Protocol::socket socket) {
    ::fcntl(socket.native_handle(), F_SETFD, FD_CLOEXEC);
    Conversation conversation = greeter_(socket.native_handle());
    if (!conversation.reply) return;
    if (is_full()) {
      auto oldest = std::ranges::find_if(open_, [](auto& c) { return !c.lock()->privileged(); });
      if (oldest == open_.end() && open_.size() >= 4 * capacity_.connections)
        oldest = open_.begin();
      if (oldest != open_.end()) {
        oldest->lock()->close();
        open_.erase(oldest);
      }
    }
    const auto connection =
        std::make_shared<Connection>(std::move(socket), std::move(conversation));
    open_.push_back(connection);
    connection->start();
  }

  Greeter greeter_;
  Capacity capacity_;
  asio::io_context io_{1};
  asio::basic_socket_acceptor<Protocol> acceptor_{io_};
  asio::steady_timer pause_{io_};
  asio::steady_timer ticker_{io_};
  std::list<std::weak_ptr<Connection>> open_;
};

LineServer::LineServer(const std::string& socket_path, Greeter greeter) {
  ::unlink(socket_path.c_str());
  impl_ = std::make_unique<Impl>(asio::local::stream_protocol::endpoint(socket_path),
                                 std::move(greeter), Capacity());
  ::chmod(socket_path.c_str(), 0666);
}

LineServer::LineServer(std::uint16_t port, Greeter greeter, Capacity capacity) {
  using asio::ip::tcp;
  // Many clusters boot with IPv6 switched off.
  const bool has_ipv6 = ::access("/proc/net/if_inet6", F_OK) == 0;
  try {
    impl_ = std::make_unique<Impl>(tcp::endpoint(has_ipv6 ? tcp::v6() : tcp::v4(), port),
                                   std::move(greeter), capacity);
  } catch (const std::exception& error) {
    throw std::runtime_error("cannot listen on port " + std::to_string(port) + ": " + error.what());
  }
}

LineServer::~LineServer() = default;

void LineServer::every(Duration interval, const std::function<void()>& task) {
  impl_->every(interval, task);
}

void LineServer::run() { impl_->run(); }

}  // namespace sharedio
