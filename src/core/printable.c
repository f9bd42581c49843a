#include "core/printable.h"

#include <locale.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>

#include "core/memory.h"

#define ESCAPE_LENGTH 4 /* of \xNN */

static bool turns_writing(wchar_t c)
{
    return (c >= 0x202a && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

static char *printable(const char *text, int *width)
{
    static locale_t utf8;
    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    locale_t previous = uselocale(utf8);
    size_t left = strlen(text);
    char *clean = ns_alloc((int64_t)left + 1, ESCAPE_LENGTH), *end = clean;
    *width = 0;
    for (size_t length; left > 0; text += length, left -= length) {
        wchar_t c;
        length = mbrtowc(&c, text, left, &(mbstate_t){0});
        int columns = length > left || turns_writing(c) ? -1 : wcwidth(c);
        if (columns < 0) {
            length = 1;
            end += snprintf(end, ESCAPE_LENGTH + 1, "\\x%02x", (unsigned char)*text);
            *width += ESCAPE_LENGTH;
        } else {
            end = mempcpy(end, text, length);
            *width += columns;
        }
    }
    uselocale(previous);
    return clean;
}

char *ns_printable(const char *text)
{
    return printable(text, &(int){0});
}

int ns_text_width(const char *text)
{
    int width;
    free(printable(text, &width));
    return width;
}
