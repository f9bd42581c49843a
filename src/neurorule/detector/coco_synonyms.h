/* What other vocabularies, such as VRD's, VG150's and PSG's, call COCO's classes. */
#ifndef NS_NEURORULE_DETECTOR_COCO_SYNONYMS_H
#define NS_NEURORULE_DETECTOR_COCO_SYNONYMS_H

#define NS_MAX_SYNONYMS 4

typedef struct {
    const char *name; /* NULL ends the table */
    /* The closest first, and wider classes last. The rest are NULL. */
    const char *synonyms[NS_MAX_SYNONYMS];
} ns_synonyms;

extern const ns_synonyms ns_coco_synonyms[];

#endif
