#include "common/topology/dump.h"

#include <gmock/gmock.h>

#include "common/topology/name_map.h"
#include "tests/unit/topology/wiring.h"

namespace sharedio::topology {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Wiring two_leaves() {
  Wiring wiring;
  const auto spine = wiring.add_switch("spine");
  wiring.add_leaf("leaf1", "n[1-2]", {spine});
  wiring.add_leaf("leaf2", "n[3-4]", {spine});
  return wiring;
}

const Lines two_leaves_lines{{"leaf1", "n[1-2]"}, {"leaf2", "n[3-4]"}, {"spine", "leaf[1-2]"}};

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

std::string dump_refusal(const std::string& text) {
  return refusal([&] { read_dump(text, "f"); });
}

TEST(Dump, ReadsTheSameHoweverItWasSaved) {
  const std::string log =
      "Script started on 2026-01-05\r\nSwitch 2 is in rack 4\r\n[1] 4711\r\nCA 'mlx5_0'\r\n"
      "Switch\t: 0x0002c90300000000 ports 36 \"spine\" base port 0 lid 1 lmc 0\r\n"
      "\x1b[?2004h[root@n1 ~]# ibnetdiscover\r\n\x1b[?2004l\r\x1b[0m";
  for (const auto& clean : {two_leaves().plain(), two_leaves().ports()}) {
    const std::pair<const char*, std::string> forms[] = {
        {"clean", clean},
        {"CRLF", replaced(clean, "\n", "\r\n")},
        {"CRLF twice over", replaced(clean, "\n", "\r\r\n")},
        {"CR", replaced(clean, "\n", "\r")},
        {"byte order mark", "\xef\xbb\xbf" + clean},
        {"tabs as spaces", replaced(clean, "\t", "        ")},
        {"tabs as no-break spaces", replaced(clean, "\t", "\xc2\xa0")},
        {"tabs lost", replaced(clean, "\t", "")},
        {"indented and padded", replaced(clean, "\n", "  \n    ")},
        {"no blank lines", replaced(clean, "\n\n", "\n")},
        {"no last line break", clean.substr(0, clean.size() - 1)},
        {"in a terminal's log", log + clean + "[root@n1 ~]# exit\r\n"},
        {"run twice", clean + clean},
        {"both forms in one file", clean + two_leaves().ports()},
    };
    for (const auto& [story, text] : forms) {
      EXPECT_EQ(Result(text).lines(), two_leaves_lines) << story;
      EXPECT_THAT(read_dump(text, "f").gaps, IsEmpty()) << story;
    }
  }
}

TEST(Dump, ReadsADumpGroupedByChassis) {
  const auto grouped = replaced(two_leaves().plain(), "]\t", "][ext 12]\t");
  EXPECT_EQ(Result("Chassis 1 (guid 0x8f104)\n" + grouped).lines(), two_leaves_lines);
}

TEST(Dump, NoCutGivesAQuietlySmallerTree) {
  for (const auto& whole : {two_leaves().plain(), two_leaves().ports(), two_leaves().plain(3)}) {
    for (std::size_t cut = 1; cut < whole.size(); ++cut) {
      for (const auto& text : {whole.substr(0, cut), whole.substr(cut)}) {
        if (trim(text).empty()) continue;
        if (const auto message = dump_refusal(text); message != "accepted") {
          EXPECT_THAT(message, HasSubstr("cut off")) << text;
        } else if (const auto gaps = read_dump(text, "f").gaps; !gaps.empty()) {
          EXPECT_THAT(gaps, ElementsAre(HasSubstr("cut off"))) << text;
        } else {
          EXPECT_EQ(Result(text).lines(), two_leaves_lines) << text;
        }
      }
    }
  }
}

TEST(Dump, ARefusalNamesTheFileTheLineAndTheCause) {
  const std::pair<std::string, const char*> scenarios[] = {
      {"", "f: the dump is empty"},
      {" \r\n", "f: the dump is empty"},
      {std::string("\xff\xfe#\0", 4), "f: not plain text"},
      {"SwitchName=s0 Nodes=n1\n", "f: no switch and no link"},
      {"#\nCa 1 \"H-b8\" # \"n1 HCA-1\"\n", "f:2: 'n1 HCA-1' (0x00000000000000b8) has no link"},
      {"Switch 8 \"S-1\" # \"s\"\n[1] \"H-2\"[1](3) # \"n1 H", "f:2: the line is cut off"},
      {"Switch 8 \"S-1\" # \"s\"\n[1] \"H-2\"[999] # \"n1\"", "f:2: the line is cut off"},
      {"Switch 8 \"S-1\" # \"s\"\n[1] \"H-2\"[1] # \"n1\"", "f:2: the dump is cut off: port 1 of"},
      {"\n\n[1] \"H-2\"[1](3) # \"n1\"", "f:3: a link with no Switch or Ca line"},
      {"ibwarn: [7] mad_rpc_open_port: can't open\nibnetdiscover: iberror: failed: discover failed",
       "f:2: the scan failed"},
  };
  for (const auto& [text, want] : scenarios) EXPECT_THAT(dump_refusal(text), HasSubstr(want));
}

TEST(Dump, AScanThatLostAQueryIsPartial) {
  const std::string lost =
      "src/query_smp.c:195; umad (DR path slid 0; dlid 0; 0,1,31 Attr 0x11:0) bad status 110\n";
  EXPECT_THAT(read_dump(lost + two_leaves().plain(), "f").gaps,
              ElementsAre(HasSubstr("f:1: the scan is partial")));
  EXPECT_THAT(read_dump(replaced(lost, "0x11", "0xff90") + two_leaves().plain(), "f").gaps,
              IsEmpty());
}

TEST(Dump, DescriptionsMayHoldWhatLooksLikeSyntax) {
  Wiring wiring;
  const auto leaf = wiring.add_switch("rack \"4\" - Ole's # 1");
  wiring.add_adapter(leaf, "n1 it's \"HCA\" - [1] ) bad status 1");
  for (const auto& text : {wiring.plain(), wiring.ports()}) {
    EXPECT_EQ(Result(text).lines(), (Lines{{"rack-4-Ole-s-1", "n1"}}));
    EXPECT_THAT(read_dump(text, "f").gaps, IsEmpty());
  }
}

TEST(Dump, TwoHostsOnOneCableShareALeafAndARouterIsNoNode) {
  const std::string pair =
      "Ca 1 \"H-10\" # \"a HCA-1\"\n[1](11) \"H-20\"[1] (21) # lid 1 lmc 0 \"b HCA-1\" lid 2\n"
      "Ca 1 \"H-20\" # \"b HCA-1\"\n[1](21) \"H-10\"[1] (11) # lid 2 lmc 0 \"a HCA-1\" lid 1\n";
  EXPECT_EQ(Result(pair).lines(), (Lines{{"sw-0000000000000011", "a,b"}}));
  const std::string routed =
      "Switch 8 \"S-1\" # \"s\"\n[1] \"R-2\"[1](2) # \"gw\"\n[2] \"H-3\"[1](3) # \"a\"\n"
      "Rt 1 \"R-2\" # \"gw\"\n[1](2) \"S-1\"[1]\nCa 1 \"H-3\" # \"a\"\n[1](3) \"S-1\"[2]\n";
  EXPECT_EQ(Result(routed).lines(), (Lines{{"s", "a"}}));
}

TEST(Dump, ANameThatIbnetdiscoverMappedWinsOverTheAdaptersOwn) {
  const std::string text =
      "Ca 1 \"H-3\" # \"MT4123 ConnectX6\"\n[1](3) \"S-1\"[2] # \"s\"\n"
      "Switch 8 \"S-1\" # \"s\"\n[2] \"H-3\"[1](3) # \"n7 HCA-1\"\n";
  EXPECT_EQ(Result(text).lines(), (Lines{{"s", "n7"}}));
}

TEST(Dump, TwoDumpsOfOneFabricMustAgree) {
  const auto merged = [](const std::string& second) {
    return refusal([&] { read_dump(two_leaves().plain(), "a").merge(read_dump(second, "b")); });
  };
  EXPECT_EQ(merged(two_leaves().ports()), "accepted");
  EXPECT_THAT(merged(replaced(two_leaves().plain(), "n3", "n9")), HasSubstr("two different"));
  EXPECT_THAT(merged(replaced(two_leaves().plain(), "leaf2", "x")), HasSubstr("is called both"));
}

TEST(NameMap, NamesSwitchesAndAdaptersInBothFormsOfDump) {
  Wiring wiring;
  const auto leaf = wiring.add_switch("Quantum Mellanox Technologies");
  wiring.add_adapter(leaf, "MT4123 ConnectX6 Mellanox Technologies");
  wiring.add_adapter(leaf, "localhost mlx5_2");
  const std::string map =
      "# racks\r\n0x0002c90300000000 \"rack 1\"  # top\r\n\r\n"
      "  0X0002C90300000010\t\"n1 HCA-1\"\r\n0x2c90300000021 n2\r\n0x77 \"elsewhere\"";
  for (const auto& text : {wiring.plain(), wiring.ports()}) {
    Fabric fabric = read_dump(text, "f");
    apply_name_map(fabric, map, "map");
    EXPECT_EQ(fabric.switches.at(0).description, "rack 1");
    EXPECT_EQ(fabric.adapters.at(0).description, "n1 HCA-1");
    EXPECT_EQ(fabric.adapters.at(1).description, "n2 mlx5_2");
  }
}

TEST(NameMap, ABadLineIsNamed) {
  for (const std::string line : {"n1 0x12", "0x12", "0x12 \"open", "0x1 \"other\""}) {
    Fabric fabric;
    EXPECT_THAT(refusal([&] { apply_name_map(fabric, "0x1 \"one\"\n" + line, "map"); }),
                HasSubstr("map:2: "));
  }
}

}  // namespace
}  // namespace sharedio::topology
