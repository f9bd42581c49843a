#include "data/box_columns.h"

#include <ctype.h>
#include <string.h>

#include "core/config.h"
#include "core/memory.h"
#include "core/text.h"

/* Letters and digits alone, in lower case, without a prefix such as bbox_. */
static ns_short_text bare_title(const char *title, bool *prefixed)
{
    static const char *const prefixes[] = {"boundingbox", "bndbox", "bbox", "box",
                                           "bb",          "roi",    "crop"};
    char word[sizeof(ns_short_text)] = "";
    for (size_t length = 0; *title && length + 1 < sizeof word; title++) {
        if (isalnum((unsigned char)*title))
            word[length++] = (char)tolower((unsigned char)*title);
    }
    size_t skipped = 0;
    for (int i = 0; skipped == 0 && i < NS_COUNT(prefixes); i++)
        skipped = strncmp(word, prefixes[i], strlen(prefixes[i])) == 0 ? strlen(prefixes[i]) : 0;
    *prefixed = skipped > 0;
    ns_short_text bare;
    snprintf(bare.text, sizeof bare.text, "%s", word + skipped);
    return bare;
}

/* The first title among these words, or -1. */
static int place_of(const ns_sheet *sheet, const char *words, bool needs_prefix)
{
    const char *title;
    for (int place = 0; (title = ns_sheet_other_title(sheet, place)) != NULL; place++) {
        bool prefixed;
        ns_short_text bare = bare_title(title, &prefixed);
        if (needs_prefix ? prefixed && (!*bare.text || ns_key_matches(bare.text, words))
                         : ns_key_matches(bare.text, words))
            return place;
    }
    return -1;
}

bool ns_find_box_corners(const ns_sheet *sheet, int places[4])
{
    static const char *const forms[][4] = {{"xmin", "ymin", "xmax", "ymax"},
                                           {"minx", "miny", "maxx", "maxy"},
                                           {"left", "top", "right", "bottom"},
                                           {"xtl", "ytl", "xbr", "ybr"},
                                           {"x1", "y1", "x2", "y2"}};
    for (int form = 0; form < NS_COUNT(forms); form++) {
        int found = 0;
        for (int corner = 0; corner < 4; corner++)
            found += (places[corner] = place_of(sheet, forms[form][corner], false)) >= 0;
        if (found == 4)
            return true;
    }
    return false;
}

int ns_find_box_lookalike(const ns_sheet *sheet)
{
    int place = place_of(sheet,
                         "xmin ymin xmax ymax minx miny maxx maxy xtl ytl xbr ybr minrow mincol "
                         "xstart xend startx endx regionshapeattributes xywh xyxy",
                         false);
    if (place < 0)
        place = place_of(sheet, "es 0 1 2 3 x y w h x0 x1 width height left top coords coordinates",
                         true);
    int across = place_of(sheet, "x x0 left cx xc xcent* centerx centrex", false);
    int down = place_of(sheet, "y y0 top cy yc ycent* centery centrey", false);
    bool sized = place_of(sheet, "w width right", false) >= 0 &&
                 place_of(sheet, "h height bottom", false) >= 0;
    return place < 0 && across >= 0 && down >= 0 && sized ? across : place;
}
