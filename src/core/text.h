/* Small text helpers for messages and writers. */
#ifndef NS_CORE_TEXT_H
#define NS_CORE_TEXT_H

#include <stdint.h>
#include <stdio.h>

/* A stream into memory. It must not move between the two calls. The caller frees the text. */
typedef struct {
    FILE *stream;
    char *text;
    size_t size;
} ns_text_builder;

FILE *ns_text_begin(ns_text_builder *builder);
char *ns_text_end(ns_text_builder *builder);

/* Finds the candidate that a mistyped word was most likely meant to be. Start from {word}. */
typedef struct {
    const char *word;
    const char *nearest; /* NULL until a candidate is offered */
    int distance;
} ns_suggestion;

void ns_suggest(ns_suggestion *suggestion, const char *candidate);

/* Returned by value, for use inside one call's arguments. */
typedef struct {
    char text[128];
} ns_short_text;

/* The shortest decimal that reads back as the same double. */
ns_short_text ns_real_text(double value);

/* "[1, 2, 3]", cut with "..." where it is too long. */
ns_short_text ns_list_text(const int32_t *values, int count);

/* "45 s", "12 min 05 s" or "3 h 20 min". */
ns_short_text ns_duration_text(double seconds);

/* "1 rank", "2 ranks". */
ns_short_text ns_plural(int64_t count, const char *noun);

#endif
