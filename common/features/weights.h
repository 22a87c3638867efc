// Slurm's weights, which it fills from the lowest up, and the slurm.conf lines that carry them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/core/text.h"

namespace sharedio {

enum class FillOrder { newest_first, oldest_first };

// Nodes with the same features.
struct FeatureGroup {
  Names nodes;
  Names features;
  unsigned weight = 0;
  bool dated = false;  // Whether the CPU's generation is known. If not, the weight is a guess.
};

// By weight, then by first node. A weight follows from the node's own CPU and equipment alone, so
// new nodes leave those of the others as they are.
std::vector<FeatureGroup> group_by_features(const std::map<std::string, Names>& features_by_node,
                                            FillOrder order);

// NodeName=n[001-064] Features=amd,9654 Weight=726
std::string slurm_conf_line(const FeatureGroup& group);

// The features of each node in such lines. Throws InputError with the file, the line and the cause.
std::map<std::string, Names> read_feature_lines(std::string_view text, const std::string& file);

// Whether the text can stand in slurm.conf as one feature and nothing more.
bool is_feature_name(std::string_view name);

}  // namespace sharedio
