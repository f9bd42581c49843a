/* Which of a run's classes each label of a detector stands for. */
#ifndef NS_NEURORULE_DETECTOR_CLASS_MAP_H
#define NS_NEURORULE_DETECTOR_CLASS_MAP_H

#include "core/error.h"
#include "core/text_map.h"

/* In place of a class. */
enum {
    NS_UNMAPPED = -1,
    NS_UNWANTED = -2,    /* its alias is empty */
    NS_UNUSED_LABEL = -3 /* "N/A", which fills the gaps in COCO's ids */
};

/* Fills map[labels.count]. The first of these decides: the label's row in the CSV file `aliases`,
 * unless that is ""; a class of its name; one that differs only in case, spaces, dashes and
 * underscores; one of its synonyms (coco_synonyms.h). Only the file can fail. */
ns_status ns_map_labels(int32_t *map, ns_names labels, ns_names classes, const char *aliases,
                        ns_error *err);

#endif
