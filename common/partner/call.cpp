#include "common/partner/call.h"

#include <utility>
// Asio 1.74 forgets the header above.
#include <boost/asio/connect.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/read_until.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <unordered_map>

#include "common/ipc/socket.h"
#include "common/partner/envelope.h"

namespace sharedio {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using Error = boost::system::error_code;

constexpr std::size_t max_parallel_calls = 256;

struct Batch {
  asio::io_context io{1};
  std::optional<Signer> signer;  // Without one, a call ends as soon as it has connected.
  std::uint16_t port = 0;
  RequestFor request_for;
  Duration deadline;
  std::vector<std::pair<std::string, std::string>> waiting;  // Node and address.
  std::map<std::string, Answer> answers;
};

class Exchange : public std::enable_shared_from_this<Exchange> {
 public:
  explicit Exchange(Batch& batch) : batch_(batch) {}

  static void start_next(Batch& batch) {
    if (!batch.waiting.empty()) std::make_shared<Exchange>(batch)->start();
  }

 private:
  // A completion handler that ends the call on any error.
  template <typename Next>
  auto then(Next next) {
    return [self = shared_from_this(), next](const Error& error, const auto&... results) -> void {
      if (self->finished_) return;
      try {
        if (error) throw std::runtime_error(error.message());
        next(results...);
      } catch (const std::exception& failure) {
        self->finish(
            {.error = failure.what(), .refused = error == asio::error::connection_refused});
      }
    };
  }

  void start() {
    std::string address;
    std::tie(node_, address) = std::move(batch_.waiting.back());
    batch_.waiting.pop_back();
    timer_.expires_after(batch_.deadline);
    timer_.async_wait(then([this] { finish({.error = "no answer in time"}); }));
    // The resolver is another thread, to which a number need not go.
    Error is_name;
    const auto number = asio::ip::make_address(address, is_name);
    if (!is_name) return connect(std::vector{tcp::endpoint(number, batch_.port)});
    resolver_.async_resolve(address, std::to_string(batch_.port), tcp::resolver::numeric_service,
                            then([this](const tcp::resolver::results_type& found) {
                              connect(std::vector<tcp::endpoint>(found.begin(), found.end()));
                            }));
  }

  void connect(const std::vector<tcp::endpoint>& endpoints) {
    asio::async_connect(socket_, endpoints, then([this](const tcp::endpoint& reached) {
                          endpoint_ = reached;
                          begin();
                        }));
  }

  void begin() { batch_.signer ? receive() : finish({}); }

  void receive() {
    asio::async_read_until(socket_, asio::dynamic_buffer(input_, max_reply_size), '\n',
                           then([this](std::size_t length) {
                             const std::string line = input_.substr(0, length - 1);
                             input_.clear();
                             output_.empty() ? send(line) : accept(line);
                           }));
  }

  void send(const std::string& greeting_line) {
    output_ = close_request(batch_.signer.value(), greeting_line, node_, nonce_,
                            batch_.request_for(node_)) +
              "\n";
    asio::async_write(socket_, asio::buffer(output_), then([this](std::size_t) { receive(); }));
  }

  void accept(const std::string& line) {
    Json reply = open_reply(batch_.signer.value(), line, node_, nonce_);
    Answer answer{.error = reply.value("error", ""),
                  .reached = true,
                  .address = endpoint_.address().to_string()};
    if (answer.error.empty()) answer.reply = std::move(reply);
    finish(std::move(answer));
  }

  void finish(Answer answer) {
    finished_ = true;
    batch_.answers[node_] = std::move(answer);
    timer_.cancel();
    resolver_.cancel();
    Error ignored;
    socket_.close(ignored);
    start_next(batch_);
  }

  Batch& batch_;
  tcp::resolver resolver_{batch_.io};
  tcp::socket socket_{batch_.io};
  asio::steady_timer timer_{batch_.io};
  tcp::endpoint endpoint_;
  std::string node_;
  std::string nonce_ = random_nonce();
  std::string input_;
  std::string output_;
  bool finished_ = false;
};

std::map<std::string, Answer> call_all(Batch& batch, const Names& nodes, const SlurmView& view) {
  std::unordered_map<std::string_view, std::string_view> addresses;
  for (const auto& node : view.nodes) addresses[node.name] = node.address;
  for (const auto& node : nodes) {
    batch.waiting.emplace_back(node, addresses[node].empty() ? node : addresses[node]);
  }
  for (std::size_t i = 0; i < max_parallel_calls; ++i) Exchange::start_next(batch);
  batch.io.run();
  return std::move(batch.answers);
}

}  // namespace

std::map<std::string, Answer> ask_daemons(const Settings& settings, const Names& nodes,
                                          const SlurmView& view, const Json& request,
                                          Duration deadline) {
  return ask_each_daemon(
      settings, nodes, view, [&](const std::string&) { return request; }, deadline);
}

std::map<std::string, Answer> ask_each_daemon(const Settings& settings, const Names& nodes,
                                              const SlurmView& view, const RequestFor& request_for,
                                              Duration deadline) {
  try {
    Batch batch{.signer = Signer(settings),
                .port = settings.port,
                .request_for = request_for,
                .deadline = deadline};
    return call_all(batch, nodes, view);
  } catch (const std::exception& error) {
    std::map<std::string, Answer> answers;
    for (const auto& node : nodes) answers[node].error = error.what();
    return answers;
  }
}

std::map<std::string, Answer> knock(std::uint16_t port, const Names& nodes, const SlurmView& view,
                                    Duration deadline) {
  Batch batch{.port = port, .deadline = deadline};
  return call_all(batch, nodes, view);
}

}  // namespace sharedio
