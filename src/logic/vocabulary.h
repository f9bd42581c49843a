/* What an example consists of: objects, each with one value of every concept. */
#ifndef NS_LOGIC_VOCABULARY_H
#define NS_LOGIC_VOCABULARY_H

#include "core/error.h"
#include "core/text.h"

/* Concept c of object o is slot o · concepts + c. Objects that an example lacks come last, and have
 * the value 0 in every slot. */
typedef struct {
    int objects, concepts;     /* `objects` is the most that an example has */
    char *const *names;        /* [concepts] */
    const int32_t *sizes;      /* [concepts]; a concept's values are 0..size−1 */
    int optional_objects;      /* an example may lack so many */
    char **const *value_names; /* NULL, or [concepts], each NULL or [size] */
} ns_vocabulary;

/* The values of all concepts before this one; of all, for `concepts`. */
static inline int ns_first_value(const ns_vocabulary *vocabulary, int concept)
{
    int first = 0;
    for (int c = 0; c < concept; c++)
        first += vocabulary->sizes[c];
    return first;
}

/* Reads a value as people type it: its name, or a number such as 3, 3.0 or TRUE. The message gives
 * the cause alone. */
ns_status ns_value_read(const ns_vocabulary *vocabulary, int concept, const char *text,
                        int32_t *value, ns_error *err);

/* Its name, or else its number. */
ns_short_text ns_value_name(const ns_vocabulary *vocabulary, int concept, int32_t value);

#endif
