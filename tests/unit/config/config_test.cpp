#include "common/config/config.h"

#include <gmock/gmock.h>

#include "common/core/error.h"
#include "common/os/file.h"

namespace sharedio {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Config, ReadsEveryLayout) {
  const Config config = parse_config(
      "Trays=n[1-4]\nTrays=m[1-2] Host=first Adapter=split\nHostNode=a7 ClientNodes=a[8-10]\n",
      "f");
  EXPECT_EQ(config.trays, (std::vector<Tray>{{"n2", {"n1"}},
                                             {"n4", {"n3"}},
                                             {"m1", {"m2"}, Adapter::split},
                                             {"a7", {"a8", "a9", "a10"}}}));
  EXPECT_EQ(config.for_node("a9").role(), Role::client);
  EXPECT_EQ(config.for_node("N2").role(), Role::host);
  EXPECT_EQ(config.for_node("login").role(), Role::none);
}

TEST(Config, ReadsAFileAsPeopleTypeIt) {
  const char* const spellings[] = {
      "Trays=n[1-2],m[1-2] Host=first\nMode=observe\nRebootCommand=\"/bin/x -y\"\n",
      "\xef\xbb\xbfTRAYS = n[1-2], m[1-2]\tHOST = First\r\n\r\n mode=OBSERVE # "
      "x\r\nrebootcommand=/bin/x -y",
      "Host=first\u00a0\\\n Trays=\"n[1 - 2],m[1, 2]\"\rMode='observe' RebootCommand = '/bin/x  "
      "-y'\r",
  };
  for (const char* text : spellings) {
    const Config config = parse_config(text, "f");
    EXPECT_EQ(config.trays, (std::vector<Tray>{{"n1", {"n2"}}, {"m1", {"m2"}}})) << text;
    EXPECT_EQ(config.settings.mode, Mode::observe) << text;
    EXPECT_EQ(config.settings.reboot_command, (Names{"/bin/x", "-y"})) << text;
  }
}

TEST(Config, ACommandsWordsStayText) {
  const Config config = parse_config("RebootCommand=\"/bin/x 'a b' $(c);d '' #e\"", "f");
  EXPECT_EQ(config.settings.reboot_command, (Names{"/bin/x", "a b", "$(c);d", "", "#e"}));
}

TEST(Config, AnErrorNamesFileLineAndCause) {
  const std::pair<const char*, const char*> cases[] = {
      {"\n\nTray=n[1-2]", "f:3: unknown key 'Tray'"},
      {"Trays=n[1-2] Hots=first", "f:1: unknown key 'Hots'"},
      {"Trays=n[1-3]", "f:1: Trays names an odd number of nodes (3): n3 has no partner"},
      {"Trays=n[1-2]\r\n#\r\nTrays=n[2-3]", "f:3: n2 is in two trays: here and on line 1"},
      {"HostNode=a ClientNodes=a", "f:1: a is twice in one tray"},
      {"Trays=n[1-2 Host=first", "f:1: broken host list 'n[1-2': '[' is never closed"},
      {"Trays=n[1-2] n[3-4]", "f:1: expected Key=Value, found 'n[3-4]'"},
      {"Trays= Host=first", "f:1: Trays has no value"},
      {"Trays=n[1-2]\nHost=first", "f:2: Host= belongs on the line of its trays"},
      {"HostNode=a[1-2] ClientNodes=b", "f:1: HostNode must be one node"},
      {"HostNode=a", "f:1: HostNode= needs ClientNodes="},
      {"Mode=on", "f:1: Mode must be enforce or observe, not 'on'"},
      {"Mode=observe\nmode=enforce", "f:2: mode is set twice: here and on line 1"},
      {"LinkStableTime=-1", "f:1: LinkStableTime must be a whole number"},
      {"RebootCommand=reboot", "f:1: RebootCommand must be a command that starts with an absolute"},
      {"RebootCommand=\"/bin/x", "f:1: the quote after RebootCommand= is never closed"},
      {"ServiceOnReason=(", "f:1: broken pattern"},
      {"Nodes=a Ports=mlx5_0/x", "f:1: Ports must be like mlx5_0/1"},
      {"\nTrays=n[1-2] ClientPolicy=power-off", "f:2: ClientPolicy=power-off needs PowerOnCommand"},
      {"Trays=n[1-200000]\nTrays=m[1-2]", "f:2: more than 200000 nodes"},
  };
  for (const auto& item : cases) {
    EXPECT_THAT([&] { parse_config(item.first, "f"); },
                ThrowsMessage<InputError>(HasSubstr(item.second)));
  }
}

TEST(Config, AFileThatIsMissingOrEndlessIsRefused) {
  EXPECT_THAT([] { load_config("/no/such.conf"); },
              ThrowsMessage<InputError>(HasSubstr("/no/such.conf: cannot read")));
  EXPECT_THAT([] { load_config("/dev/zero"); },
              ThrowsMessage<InputError>(HasSubstr("limit of 8388608 bytes")));
}

TEST(Config, TheExampleHasNoTraysAndEachOfItsLinesIsValid) {
  const std::string example = read_file(EXAMPLE, max_config_size);
  EXPECT_TRUE(parse_config(example, "example").trays.empty());
  std::string uncommented;
  for (const auto line : split(example, '\n')) {
    if (line.size() > 1 && line[1] != ' ') uncommented += std::string(line.substr(1)) + "\n";
  }
  const Config config = parse_config(uncommented, "example");
  const Settings defaults;
  EXPECT_EQ(config.trays.size(), 67);
  EXPECT_EQ(config.settings.reboot_command, defaults.reboot_command);
  EXPECT_EQ(config.settings.link_stable_time, defaults.link_stable_time);
  EXPECT_EQ(config.settings.port, defaults.port);
}

}  // namespace
}  // namespace sharedio
