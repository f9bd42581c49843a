/* Which of the training manifest's examples are held out for validation and test. */
#ifndef NS_DATA_MANIFEST_MANIFEST_HOLD_OUT_H
#define NS_DATA_MANIFEST_MANIFEST_HOLD_OUT_H

#include "data/hold_out.h"
#include "data/manifest/image_reader.h"
#include "data/manifest/manifest_set.h"

/* Fills split[examples] as ns_hold_out does, for the wanted splits. drop_causes[examples] are as in
 * the set; facts may be NULL. Fails if that leaves a split empty, or too little to train on. */
ns_status ns_manifest_hold_out(const ns_manifest_set *set, const ns_image_facts *facts,
                               const uint8_t *drop_causes, const bool wanted[NS_SPLITS],
                               uint8_t *split, ns_error *err);

/* Feature vectors of which training repeats only a few are symbols, and their repeats no copies.
 * Makes those NS_ANONYMOUS in facts[images], and returns how many there are, or 0. */
int32_t ns_find_symbols(const ns_manifest_set *set, ns_image_facts *facts);

#endif
