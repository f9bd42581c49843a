#include "core/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/memory.h"

#define LONGEST_WORD 96

FILE *ns_text_begin(ns_text_builder *builder)
{
    builder->stream = open_memstream(&builder->text, &builder->size);
    if (!builder->stream)
        ns_fatal("out of memory");
    return builder->stream;
}

char *ns_text_end(ns_text_builder *builder)
{
    if (fclose(builder->stream))
        ns_fatal("out of memory");
    return builder->text;
}

static int edit_distance(const char *a, const char *b)
{
    int b_length = (int)strnlen(b, LONGEST_WORD), row[LONGEST_WORD + 1] = {0};
    for (int j = 0; j <= b_length; j++)
        row[j] = j;
    for (int i = 0; a[i] && i < LONGEST_WORD; i++) {
        int diagonal = row[0]++;
        for (int j = 1; j <= b_length; j++) {
            int differ = tolower((unsigned char)a[i]) != tolower((unsigned char)b[j - 1]);
            int best = NS_MIN(diagonal + differ, NS_MIN(row[j], row[j - 1]) + 1);
            diagonal = row[j];
            row[j] = best;
        }
    }
    return row[b_length];
}

static const char *last_part(const char *dotted)
{
    const char *dot = strrchr(dotted, '.');
    return dot ? dot + 1 : dotted;
}

void ns_suggest(ns_suggestion *suggestion, const char *candidate)
{
    /* A right name in the wrong group, or a shortened one, is near too. */
    const char *word = suggestion->word;
    int distance = edit_distance(word, candidate);
    int misplaced = 2 + 2 * edit_distance(last_part(word), last_part(candidate));
    distance = NS_MIN(distance, misplaced);
    if (strncmp(word, candidate, NS_MIN(strlen(word), strlen(candidate))) == 0)
        distance = NS_MIN(distance, 3);
    if (!suggestion->nearest || distance < suggestion->distance) {
        suggestion->nearest = candidate;
        suggestion->distance = distance;
    }
}

ns_short_text ns_real_text(double value)
{
    ns_short_text out;
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(out.text, sizeof out.text, "%.*g", digits, value);
        if (strtod(out.text, NULL) == value)
            break;
    }
    return out;
}

ns_short_text ns_list_text(const int32_t *values, int count)
{
    ns_short_text out = {"["};
    size_t length = 1;
    int shown = 0;
    for (; shown < count && length + 24 < sizeof out.text; shown++)
        length += (size_t)snprintf(out.text + length, sizeof out.text - length, "%s%" PRId32,
                                   shown ? ", " : "", values[shown]);
    snprintf(out.text + length, sizeof out.text - length, "%s]", shown < count ? ", ..." : "");
    return out;
}

ns_short_text ns_duration_text(double seconds)
{
    ns_short_text out;
    long whole = (long)(NS_MIN(seconds, 1e9) + 0.5);
    if (whole < 60)
        snprintf(out.text, sizeof out.text, "%ld s", whole);
    else if (whole < 3600)
        snprintf(out.text, sizeof out.text, "%ld min %02ld s", whole / 60, whole % 60);
    else
        snprintf(out.text, sizeof out.text, "%ld h %02ld min", whole / 3600, whole / 60 % 60);
    return out;
}

ns_short_text ns_plural(int64_t count, const char *noun)
{
    ns_short_text out;
    snprintf(out.text, sizeof out.text, "%" PRId64 " %s%s", count, noun, count == 1 ? "" : "s");
    return out;
}
