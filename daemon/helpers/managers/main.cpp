// sharedio-managers DEVICE PORT [counters]: asks the master subnet manager for the list of all
// managers. It asks through subnet administration, which a client's virtual port can reach, though
// it may send no subnet management packet. Prints lines of:
//
//   counter NAME VALUE
//   manager GUID LID PRIORITY STATE DESCRIPTION
//   silent

#include <fmt/core.h>
#include <infiniband/mad.h>
#include <infiniband/umad.h>

#include <algorithm>
#include <array>
#include <memory>
#include <stdexcept>

#include "common/core/text.h"

namespace {

constexpr int timeout_ms = 700;
constexpr int attempts = 3;
constexpr std::size_t max_described = 16;
constexpr int max_reply = 64 << 10;

// Both kinds of record are a LID, two spare bytes, and the attribute of that name.
constexpr std::size_t attribute_offset = 4;
constexpr std::size_t sm_info_size = 21;
constexpr std::size_t node_info_size = 40;
constexpr std::size_t description_size = 64;

using Record = std::vector<std::uint8_t>;
using Records = std::vector<Record>;

struct ClosePort {
  void operator()(ibmad_port* port) const noexcept { mad_rpc_close_port(port); }
};

Records records_in(std::uint8_t* mad, std::size_t length, std::size_t least_size) {
  const std::size_t stride = std::size_t{8} * mad_get_field(mad, 0, IB_SA_ATTROFFS_F);
  Records records;
  for (std::size_t at = IB_SA_DATA_OFFS; stride >= least_size && at + least_size <= length;
       at += stride) {
    records.emplace_back(mad + at, mad + at + least_size);
  }
  return records;
}

// Nothing if no answer comes. libibmad's own call cannot take a reply of several packets.
std::optional<Records> ask(ibmad_port* port, ib_portid_t manager, unsigned attribute,
                           std::size_t record_size, unsigned lid = 0) {
  std::array<std::uint8_t, IB_SA_DATA_SIZE> wanted{static_cast<std::uint8_t>(lid >> 8U),
                                                   static_cast<std::uint8_t>(lid)};
  const int fd = mad_rpc_portid(port);
  std::vector<std::uint8_t> buffer(umad_size() + max_reply);
  for (int attempt = 0; attempt < attempts; ++attempt) {
    std::ranges::fill(buffer, 0);
    ib_rpc_t rpc{
        .mgtclass = IB_SA_CLASS,
        .method = attribute == CLASS_PORT_INFO ? IB_MAD_METHOD_GET : IB_MAD_METHOD_GET_TABLE};
    rpc.attr.id = attribute;
    rpc.mask = lid == 0 ? 0 : 1;
    rpc.dataoffs = IB_SA_DATA_OFFS;
    rpc.datasz = IB_SA_DATA_SIZE;
    const int size = mad_build_pkt(buffer.data(), &rpc, &manager, nullptr, wanted.data());
    if (size < 0 || umad_send(fd, mad_rpc_class_agent(port, IB_SA_CLASS), buffer.data(), size,
                              timeout_ms, 0) < 0) {
      throw std::runtime_error("cannot send a management datagram");
    }
    int length = max_reply;
    if (umad_recv(fd, buffer.data(), &length, 2 * timeout_ms) < 0) continue;
    if (umad_status(buffer.data()) != 0) continue;
    auto* const mad = static_cast<std::uint8_t*>(umad_get_mad(buffer.data()));
    if (mad_get_field(mad, 0, IB_MAD_STATUS_F) != 0) return Records();
    return records_in(mad, length, record_size);
  }
  return std::nullopt;
}

std::string description_of(ibmad_port* port, const ib_portid_t& manager, unsigned lid) {
  constexpr std::size_t offset = attribute_offset + node_info_size;
  const auto nodes = ask(port, manager, IB_SA_ATTR_NODERECORD, offset + description_size, lid);
  if (!nodes || nodes->empty()) return {};
  const std::string text(nodes->front().begin() + offset, nodes->front().end());
  // A node sets its own description, so it may hold a line break.
  return sharedio::printable(sharedio::trim(text.substr(0, text.find('\0'))));
}

void print_managers(ibmad_port* port, const ib_portid_t& manager) {
  auto records = ask(port, manager, IB_SA_ATTR_SMINFORECORD, attribute_offset + sm_info_size);
  if (!records) {
    // With sa_enhanced_trust_model it drops that question, but never this one.
    if (!ask(port, manager, CLASS_PORT_INFO, IB_SA_DATA_SIZE)) fmt::print("silent\n");
    return;
  }
  std::size_t count = 0;
  for (auto& record : *records) {
    std::uint8_t* const info = record.data() + attribute_offset;
    const unsigned lid = record[0] * 256U + record[1];
    if (lid == 0) continue;
    const bool described = ++count <= max_described || static_cast<int>(lid) == manager.lid;
    fmt::print("manager {:#018x} {} {} {} {}\n", mad_get_field64(info, 0, IB_SMINFO_GUID_F), lid,
               mad_get_field(info, 0, IB_SMINFO_PRIO_F), mad_get_field(info, 0, IB_SMINFO_STATE_F),
               described ? description_of(port, manager, lid) : "");
  }
}

void print_counters(ibmad_port* port, int lid, int number) {
  constexpr std::pair<const char*, MAD_FIELDS> fields[] = {
      {"symbol_error", IB_PC_ERR_SYM_F},
      {"port_rcv_errors", IB_PC_ERR_RCV_F},
      {"link_error_recovery", IB_PC_LINK_RECOVERS_F},
      {"local_link_integrity_errors", IB_PC_ERR_LOCALINTEG_F},
      {"excessive_buffer_overrun_errors", IB_PC_ERR_EXCESS_OVR_F},
      {"link_downed", IB_PC_LINK_DOWNED_F},
      {"port_xmit_discards", IB_PC_XMT_DISCARDS_F},
  };
  std::array<std::uint8_t, IB_MAD_SIZE> reply{};
  ib_portid_t self{.lid = lid};
  if (!pma_query_via(reply.data(), &self, number, timeout_ms, IB_GSI_PORT_COUNTERS, port)) return;
  for (const auto& [name, field] : fields) {
    fmt::print("counter {} {}\n", name, mad_get_field(reply.data(), 0, field));
  }
}

void survey(char* device, int number, bool with_counters) {
  umad_port_t own{};
  if (umad_get_port(device, number, &own) < 0) throw std::runtime_error("no such port");
  const int lid = static_cast<int>(own.base_lid);
  const ib_portid_t manager{.lid = static_cast<int>(own.sm_lid),
                            .qp = 1,
                            .qkey = IB_DEFAULT_QP1_QKEY,
                            .sl = static_cast<std::uint8_t>(own.sm_sl)};
  umad_release_port(&own);
  std::array<int, 2> classes{IB_SA_CLASS, IB_PERFORMANCE_CLASS};
  const std::unique_ptr<ibmad_port, ClosePort> port(
      mad_rpc_open_port(device, number, classes.data(), classes.size()));
  if (!port) throw std::runtime_error("cannot open the port, which takes root and ib_umad");
  if (with_counters) print_counters(port.get(), lid, number);
  print_managers(port.get(), manager);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const auto port = argc >= 3 ? sharedio::parse_number<int>(argv[2]) : std::nullopt;
    if (!port) throw std::runtime_error("this helper is not meant to be run by hand");
    survey(argv[1], *port, argc > 3);
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
