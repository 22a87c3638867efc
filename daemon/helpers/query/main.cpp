// sharedio-query DEVICE PORT counters|routes: asks devices of the fabric, and only ever reads.
// Each line of input is a LID and a number: a port, or a block of 64 in a forwarding table. For
// each it prints a line of numbers, which is empty if no answer came.
#include <fmt/core.h>
#include <infiniband/mad.h>
#include <infiniband/umad.h>

#include <array>
#include <memory>
#include <set>
#include <stdexcept>

#include "common/core/text.h"

namespace {

constexpr int timeout_ms = 300;
constexpr int retries = 2;

// In the order of common/sweep/readings.h.
constexpr MAD_FIELDS counter_fields[] = {
    IB_PC_ERR_SYM_F,        IB_PC_ERR_RCV_F,     IB_PC_LINK_RECOVERS_F, IB_PC_ERR_LOCALINTEG_F,
    IB_PC_ERR_EXCESS_OVR_F, IB_PC_LINK_DOWNED_F, IB_PC_XMT_DISCARDS_F,  IB_PC_XMT_WAIT_F};

struct Query {
  int lid = 0;
  unsigned number = 0;
  std::string answer;
};

struct ClosePort {
  void operator()(ibmad_port* port) const noexcept { mad_rpc_close_port(port); }
};

class Asker {
 public:
  Asker(char* device, int number, bool for_routes)
      : for_routes_(for_routes),
        class_(for_routes ? IB_SMI_CLASS : IB_PERFORMANCE_CLASS),
        port_(mad_rpc_open_port(*device == '\0' ? nullptr : device, number, &class_, 1)) {
    if (!port_) throw std::runtime_error("cannot open the port, which takes root and ib_umad");
  }

  void ask(std::vector<Query>& queries) {
    // A switch drops management packets that it has no room for. OpenSM too sends 4 at a time.
    const std::size_t most_in_flight = for_routes_ ? 4 : 8;
    for (std::size_t next = 0; next < queries.size() || !in_flight_.empty();) {
      for (; next < queries.size() && in_flight_.size() < most_in_flight; ++next) {
        if (!silent_.contains(queries[next].lid)) send(queries[next], next);
      }
      if (!in_flight_.empty()) receive(queries);
    }
  }

 private:
  void send(const Query& query, std::size_t index) {
    std::array<std::uint8_t, IB_MAD_SIZE> data{};
    ib_rpc_t rpc{.mgtclass = class_, .method = IB_MAD_METHOD_GET};
    ib_portid_t target{.lid = query.lid};
    rpc.trid = index + 1;
    if (for_routes_) {
      rpc.attr = {IB_ATTR_LINEARFORWTBL, query.number};
      rpc.dataoffs = IB_SMP_DATA_OFFS;
      rpc.datasz = IB_SMP_DATA_SIZE;
    } else {
      rpc.attr.id = IB_GSI_PORT_COUNTERS;
      rpc.dataoffs = IB_PC_DATA_OFFS;
      rpc.datasz = IB_PC_DATA_SZ;
      mad_set_field(data.data(), 0, IB_PC_PORT_SELECT_F, query.number);
      target.qp = 1;
      target.qkey = IB_DEFAULT_QP1_QKEY;
    }
    std::ranges::fill(buffer_, 0);
    const int size = mad_build_pkt(buffer_.data(), &rpc, &target, nullptr, data.data());
    if (size < 0 || umad_send(mad_rpc_portid(port_.get()), mad_rpc_class_agent(port_.get(), class_),
                              buffer_.data(), size, timeout_ms, retries) < 0)
      throw std::runtime_error("cannot send a management datagram");
    in_flight_.insert(index);
  }

  void receive(std::vector<Query>& queries) {
    int length = IB_MAD_SIZE;
    if (umad_recv(mad_rpc_portid(port_.get()), buffer_.data(), &length,
                  (retries + 2) * timeout_ms) < 0) {
      for (const auto index : in_flight_) silent_.insert(queries[index].lid);
      return in_flight_.clear();
    }
    auto* const mad = static_cast<std::uint8_t*>(umad_get_mad(buffer_.data()));
    // The kernel has the upper half of the id.
    const std::size_t index =
        static_cast<std::uint32_t>(mad_get_field64(mad, 0, IB_MAD_TRID_F)) - 1;
    if (in_flight_.erase(index) == 0) return;
    Query& query = queries[index];
    if (umad_status(buffer_.data()) != 0) {
      silent_.insert(query.lid);
    } else if (mad_get_field(mad, 0, IB_MAD_STATUS_F) == 0) {
      const std::size_t count = for_routes_ ? IB_SMP_DATA_SIZE : std::size(counter_fields);
      for (std::size_t i = 0; i < count; ++i) {
        query.answer += std::to_string(
            for_routes_ ? mad[IB_SMP_DATA_OFFS + i]
                        : mad_get_field(mad + IB_PC_DATA_OFFS, 0, counter_fields[i]));
        query.answer += ' ';
      }
    }
  }

  bool for_routes_;
  int class_;
  std::unique_ptr<ibmad_port, ClosePort> port_;
  std::vector<std::uint8_t> buffer_ = std::vector<std::uint8_t>(umad_size() + IB_MAD_SIZE);
  std::set<std::size_t> in_flight_;
  std::set<int> silent_;  // Asked no more.
};

}  // namespace

int main(int argc, char** argv) {
  try {
    const auto port = argc == 4 ? sharedio::parse_number<int>(argv[2]) : std::nullopt;
    if (!port) throw std::runtime_error("this helper is not meant to be run by hand");
    std::vector<Query> queries;
    for (Query query; std::scanf("%d %u", &query.lid, &query.number) == 2;)
      queries.push_back(query);
    Asker(argv[1], *port, std::string_view(argv[3]) == "routes").ask(queries);
    for (const auto& query : queries) fmt::print("{}\n", query.answer);
    return std::fflush(stdout) == 0 ? 0 : 1;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
