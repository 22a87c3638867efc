// Slurm's node_features interface: the union of the symbols that 22.05 to 26.05 look up. Slurm has
// no public header for it. Where later releases added parameters we take only the first ones, and
// its private types stay opaque.
#include <slurm/slurm.h>
#include <slurm/slurm_errno.h>
#include <slurm/slurm_version.h>
#include <sys/types.h>

#include <cstdint>
#include <cstring>
#include <exception>
#include <optional>
#include <utility>

#include "plugin/node_features/features.h"

namespace {
const char* or_empty(const char* text) { return text == nullptr ? "" : text; }

using Fingerprint = std::pair<const void*, std::size_t>;
Fingerprint fingerprint(const char* text) {
  return {text, std::hash<std::string_view>()(or_empty(text))};
}
// The ActiveFeatures of the `scontrol update` that this thread serves.
thread_local std::optional<Fingerprint> admins_list;
}  // namespace

#pragma GCC visibility push(default)
extern "C" {

// Strings that Slurm frees must come from its allocator.
char* slurm_xstrdup(const char* text);
void slurm_xstrcat(char** text, const char* more);
void slurm_info(const char* format, ...);
void slurm_error(const char* format, ...);
extern slurm_conf_t slurm_conf;

extern const char plugin_name[] = "SharedIO node features";
extern const char plugin_type[] = "node_features/sharedio";
extern const std::uint32_t plugin_version = SLURM_VERSION_NUMBER;

int init() { return SLURM_SUCCESS; }
int fini() { return SLURM_SUCCESS; }

void node_features_p_node_state(char** available, char** active) {
  if (available == nullptr || active == nullptr) return;
  try {
    const std::string features = sharedio::own_features();
    for (char** list : {available, active}) {
      if (features.empty()) break;
      if (*or_empty(*list) != '\0') slurm_xstrcat(list, ",");
      slurm_xstrcat(list, features.c_str());
    }
  } catch (const std::exception& error) {
    slurm_error("sharedio: no features: %s", error.what());
  }
}

// Slurm calls this for a node's report and for an admin's ActiveFeatures, and does not say which.
char* node_features_p_node_xlate(char* given, char* known, char* available, int) {
  const bool is_admins = std::exchange(admins_list, std::nullopt) == fingerprint(given);
  if (is_admins) return slurm_xstrdup(given);
  try {
    return slurm_xstrdup(
        sharedio::merge_features(or_empty(given), or_empty(known), or_empty(available)).c_str());
  } catch (const std::exception&) {
    return slurm_xstrdup(known);
  }
}

// With a plugin, Slurm no longer makes an admin's new features active. Where ours is the only one,
// `scontrol update` is to work as with none. 25.11 has dropped this call.
bool node_features_p_node_update_valid(void*, update_node_msg_t* update) {
  if (std::strchr(or_empty(slurm_conf.node_features_plugins), ',') != nullptr) return true;
  if (update->features != nullptr && update->features_act == nullptr)
    update->features_act = slurm_xstrdup(update->features);
  admins_list = fingerprint(update->features_act);
  return true;
}

// It never fails. Before 24.05 that would stop the next plugin but not the reboot, and later it
// would set the node DOWN. The gate, which runs next, is what holds the reboot.
int node_features_p_node_set(char*) {
  try {
    slurm_info("sharedio: %s", sharedio::reboot_outlook().c_str());
  } catch (const std::exception& error) {
    slurm_error("sharedio: %s", error.what());
  }
  return SLURM_SUCCESS;
}

// None of our features can be changed by a job, so all the rest is neutral.
char* node_features_p_node_xlate2(char* features) { return slurm_xstrdup(features); }
char* node_features_p_job_xlate(char*) { return nullptr; }
int node_features_p_job_valid(char*) { return SLURM_SUCCESS; }
bool node_features_p_job_features_need_reboot(char*) { return false; }
bool node_features_p_changeable_feature(char*) { return false; }
bool node_features_p_user_update(uid_t) { return true; }
void* node_features_p_get_node_bitmap() { return nullptr; }
int node_features_p_overlap(void*) { return 0; }
int node_features_p_get_node(char*) { return SLURM_SUCCESS; }
int node_features_p_node_update(char*, void*) { return SLURM_SUCCESS; }
bool node_features_p_node_power() { return false; }
std::uint32_t node_features_p_boot_time() { return 0; }
// Slurm's own default. 22.05 asks the first plugin alone.
std::uint32_t node_features_p_reboot_weight() { return UINT32_MAX - 1; }
int node_features_p_reconfig() { return SLURM_SUCCESS; }
void node_features_p_step_config(bool, void*) {}
void node_features_p_get_config(void*) {}
}
#pragma GCC visibility pop
