#include "data/split_id.h"

const char *const ns_split_names[NS_SPLITS] = {"train", "validation", "test", "ood1", "ood2"};
