/* What was wrong with scene annotations: counts by kind, with the first places of each. */
#ifndef NS_DATA_SCENES_DIAGNOSTICS_H
#define NS_DATA_SCENES_DIAGNOSTICS_H

#include "core/error.h"
#include "core/text_map.h"

#define NS_KEPT_PLACES 1000

/* Caches store these numbers: a change needs a new NS_STORE_VERSION. */
typedef enum {
    /* Faults make the data unusable. */
    NS_FAULT_FIELD,
    NS_FAULT_CATEGORY,
    NS_FAULT_DUPLICATE,
    NS_FAULT_BOX,
    NS_FAULT_FEATURES,
    NS_FAULT_MASK,
    NS_FAULT_DANGLING,
    NS_FAULT_SCALE,
    NS_FAULT_IMAGE,
    NS_FAULT_KINDS,
    /* The others were dropped, repaired or only noticed. */
    NS_FOUND_UNKNOWN_IMAGE = NS_FAULT_KINDS,
    NS_FOUND_UNKNOWN_CLASS,
    NS_FOUND_UNKNOWN_PREDICATE,
    NS_FOUND_SURPLUS_ENTITY,
    NS_FOUND_SURPLUS_DETECTION,
    NS_FOUND_DANGLING,
    NS_FOUND_DROPPED_ENDPOINT,
    NS_FOUND_MISSCALED,
    NS_FOUND_BAD_IMAGE,
    NS_FOUND_OVERLAP,
    NS_FOUND_REPEAT,
    NS_FOUND_REPEATED_OBJECT,
    NS_FOUND_UNLISTED_OBJECT,
    NS_FOUND_OTHER_NAME,
    NS_FOUND_CLIPPED,
    NS_FOUND_OTHER_ENDING,
    NS_FOUND_NO_SIZE,
    NS_FOUND_SHARED_ID,
    NS_FOUND_NO_FEATURES,
    NS_FOUND_NEW_NAME,
    NS_FOUND_SELF_RELATION,
    NS_FOUND_TINY_BOX,
    NS_FOUND_STRAY_SCALE,
    NS_FOUND_MISFIT,
    NS_FOUND_EMPTY_MASK,
    NS_FOUND_ABSENT_SEGMENT,
    NS_FOUND_NO_MASKS,
    NS_FOUND_NO_DETECTIONS,
    NS_DIAGNOSTIC_KINDS,
} ns_diagnostic;

/* The kinds that are dropped from a known image, and so from a split. */
#define NS_FIRST_DROP NS_FOUND_UNKNOWN_CLASS
#define NS_DROP_KINDS (NS_FOUND_REPEAT - NS_FIRST_DROP)

typedef struct {
    const char *name;   /* in JSON */
    const char *effect; /* fault, dropped, repaired or noted */
    const char *what;
    const char *remedy; /* of a fault that can be skipped; or NULL */
} ns_diagnostic_kind;

extern const ns_diagnostic_kind ns_diagnostic_kinds[NS_DIAGNOSTIC_KINDS];

/* Start from {0}. */
typedef struct {
    int64_t counts[NS_DIAGNOSTIC_KINDS];
    ns_text_list places[NS_DIAGNOSTIC_KINDS]; /* one line each, for the first NS_KEPT_PLACES */
    ns_diagnostic first_fault;
} ns_diagnostics;

/* Reads "FILE: image IMAGE: object OBJECT: LIST[INDEX]". Parts that are NULL are left out. */
typedef struct {
    const char *file, *image, *object, *list;
    int64_t index;
} ns_place;

void ns_diagnostics_add(ns_diagnostics *diagnostics, ns_diagnostic kind, const ns_place *place,
                        const char *format, ...) NS_PRINTF(4);

int64_t ns_diagnostics_faults(const ns_diagnostics *diagnostics);

/* Fails, with the first fault or the first few bad images, and their count, if there is any. */
ns_status ns_diagnostics_check(const ns_diagnostics *diagnostics, ns_error *err);

/* Leaves none. */
void ns_diagnostics_free(ns_diagnostics *diagnostics);

#endif
