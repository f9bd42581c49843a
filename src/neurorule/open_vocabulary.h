/* Text embeddings of the names, and the names that are held out of training. */
#ifndef NS_NEURORULE_OPEN_VOCABULARY_H
#define NS_NEURORULE_OPEN_VOCABULARY_H

#include "data/scenes/scenes.h"

#define NS_MAX_TEXT_SIZE 8192

/* Flags of the names that are held out of training. Either array may be NULL. */
typedef struct {
    const bool *classes, *predicates;
} ns_held_out;

static inline bool ns_is_held_out(const bool *flags, int32_t name)
{
    return flags && flags[name];
}

typedef struct {
    float *vectors; /* [names][size], of unit length; NULL without open.embeddings */
    bool *held_out; /* [names]; NULL if none is. At least one name is not */
} ns_open_names;

/* Names are held out only with embeddings. */
typedef struct {
    int size; /* 0 without embeddings */
    ns_open_names classes, predicates;
} ns_open_vocabulary;

/* Paths, or "". They belong to the config. */
typedef struct {
    const char *embeddings, *split;
    double seen_cost, warm_up;
} ns_open_vocabulary_settings;

extern const ns_key ns_open_keys[];
ns_status ns_open_vocabulary_settings_read(ns_open_vocabulary_settings *settings,
                                           const ns_config *config, ns_error *err);

/* Not collective. Free it on failure too. */
ns_status ns_open_vocabulary_read(ns_open_vocabulary *open, ns_open_vocabulary_settings settings,
                                  const ns_scene_vocabulary *vocabulary, ns_error *err);
void ns_open_vocabulary_free(ns_open_vocabulary *open);

#endif
