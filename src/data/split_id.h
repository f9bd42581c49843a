/* The splits of a data set, in both families. */
#ifndef NS_DATA_SPLIT_ID_H
#define NS_DATA_SPLIT_ID_H

typedef enum { NS_TRAIN, NS_VALIDATION, NS_TEST, NS_OOD1, NS_OOD2, NS_SPLITS } ns_split_id;

extern const char *const ns_split_names[NS_SPLITS];

#endif
