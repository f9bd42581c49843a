#include "data/manifest/box_columns.h"

#include <ctype.h>
#include <string.h>

#include "core/config.h"
#include "core/memory.h"
#include "core/text.h"

/* Letters and digits alone, in lower case, without a prefix such as bbox_ or a unit. */
static ns_short_text bare_title(const char *title, bool *prefixed)
{
    static const char *const prefixes[] = {"boundingbox", "bndbox", "bbox", "box",
                                           "bb",          "roi",    "crop"};
    static const char *const units[] = {"px", "pixel", "pixels"};
    char word[sizeof(ns_short_text)] = "";
    for (size_t length = 0; *title && length + 1 < sizeof word; title++) {
        if (isalnum((unsigned char)*title))
            word[length++] = (char)tolower((unsigned char)*title);
    }
    size_t skipped = 0;
    for (int i = 0; skipped == 0 && i < NS_COUNT(prefixes); i++)
        skipped = strncmp(word, prefixes[i], strlen(prefixes[i])) == 0 ? strlen(prefixes[i]) : 0;
    *prefixed = skipped > 0;
    size_t length = strlen(word);
    for (int i = 0; i < NS_COUNT(units); i++) {
        size_t unit = strlen(units[i]);
        if (length > skipped + unit && strcmp(word + length - unit, units[i]) == 0)
            word[length - unit] = '\0';
    }
    ns_short_text bare;
    snprintf(bare.text, sizeof bare.text, "%s", word + skipped);
    return bare;
}

/* The first title among these words, or -1. */
static int place_of(const ns_csv *csv, const char *words, bool needs_prefix)
{
    const char *title;
    for (int place = 0; (title = ns_csv_other_title(csv, place)) != NULL; place++) {
        bool prefixed;
        ns_short_text bare = bare_title(title, &prefixed);
        if ((prefixed || !needs_prefix) && ns_key_matches(bare.text, words))
            return place;
    }
    return -1;
}

bool ns_find_box_corners(const ns_csv *csv, int places[4])
{
    static const char *const forms[][4] = {
        {"xmin", "ymin", "xmax", "ymax"},   {"minx", "miny", "maxx", "maxy"},
        {"left", "top", "right", "bottom"}, {"left", "upper", "right", "lower"},
        {"xtl", "ytl", "xbr", "ybr"},       {"x1", "y1", "x2", "y2"}};
    for (int form = 0; form < NS_COUNT(forms); form++) {
        int found = 0;
        for (int corner = 0; corner < 4; corner++)
            found += (places[corner] = place_of(csv, forms[form][corner], false)) >= 0;
        if (found == 4)
            return true;
    }
    return false;
}

/* Whether the word is one of the axes, alone or with a corner's name before or after it. */
static bool lies_along(const char *word, const char *const axes[3])
{
    static const char corners[] =
        "0 1 2 b c min max start end from to lo hi low high off offset pos cent* tl br ul lr ll ur "
        "left right top bottom topleft bottomright upperleft lowerright";
    for (int i = 0; i < 3; i++) {
        size_t length = strlen(word), axis = strlen(axes[i]);
        if (length < axis)
            continue;
        ns_short_text before;
        snprintf(before.text, sizeof before.text, "%.*s", (int)(length - axis), word);
        if ((strncmp(word, axes[i], axis) == 0 &&
             (length == axis || ns_key_matches(word + axis, corners))) ||
            (strcmp(word + length - axis, axes[i]) == 0 && ns_key_matches(before.text, corners)))
            return true;
    }
    return false;
}

/* Two numbers for each axis, of which one is a place. */
int ns_find_box_lookalike(const ns_csv *csv)
{
    static const char *const axes[2][3] = {{"x", "col", "column"}, {"y", "row", "line"}};
    static const char *const edges[] = {"left right", "top bottom upper lower"};
    static const char *const sizes[] = {"w width", "h height"};
    int first = -1, places[2] = {0}, extents[2] = {0};
    const char *title;
    for (int place = 0; (title = ns_csv_other_title(csv, place)) != NULL; place++) {
        ns_short_text word = bare_title(title, &(bool){false});
        for (int axis = 0; axis < 2; axis++) {
            bool is_place =
                lies_along(word.text, axes[axis]) || ns_key_matches(word.text, edges[axis]);
            places[axis] += is_place;
            extents[axis] += ns_key_matches(word.text, sizes[axis]);
            first = first < 0 && is_place ? place : first;
        }
    }
    if (places[0] > 0 && places[1] > 0 && places[0] + extents[0] > 1 && places[1] + extents[1] > 1)
        return first;
    first = place_of(csv, "xmin ymin xmax ymax minx miny maxx maxy xtl ytl xbr ybr", false);
    return first >= 0 ? first : place_of(csv, "0 1 2 3 x y w h x0 x1 width height", true);
}

int ns_find_box_cell(const ns_csv *csv)
{
    const char *title;
    for (int place = 0; (title = ns_csv_other_title(csv, place)) != NULL; place++) {
        bool prefixed;
        ns_short_text word = bare_title(title, &prefixed);
        if ((prefixed && (!*word.text || strcmp(word.text, "es") == 0)) ||
            ns_key_matches(word.text, "coord* rect* region* bounds xywh xyxy location"))
            return place;
    }
    return -1;
}

bool ns_holds_a_box(const char *cell)
{
    int numbers = 0;
    for (; *(cell += strcspn(cell, "0123456789")); cell += strspn(cell, "0123456789."))
        numbers++;
    return numbers >= 4;
}
