/* Names that are free text, as in raw Visual Genome and GQA. Entities and relations first get the
 * numbers of their words, and the vocabulary's once all are counted. */
#ifndef NS_DATA_SCENES_FORMATS_LEXICON_H
#define NS_DATA_SCENES_FORMATS_LEXICON_H

#include "data/scenes/builder/builder.h"

/* The names of the classes or of the predicates. */
typedef struct {
    ns_raw_names *names; /* the builder's */
    ns_text_list words;
    ns_text_map numbers; /* by name or alias: the place among the words */
    ns_text_list aliases;
} ns_lexicon;

typedef struct {
    ns_lexicon classes, predicates;
} ns_lexicons;

/* Reads the builder's dictionary, lists and aliases. Free them on failure too. */
ns_status ns_lexicons_read(ns_lexicons *both, ns_scene_builder *builder, ns_error *err);

/* The word of a name, which is trimmed, put in lower case and mapped by the aliases. */
int32_t ns_lexicon_word(ns_lexicon *l, const char *name);

/* Turns the builder's words into classes and predicates, and drops the others. Where no file gave
 * the vocabulary, it is the commonest words of the images that are so far for training. */
ns_status ns_lexicons_apply(ns_lexicons *both, ns_scene_builder *builder, ns_error *err);

void ns_lexicons_free(ns_lexicons *both);

#endif
