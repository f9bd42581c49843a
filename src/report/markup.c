#include "report/markup.h"

#include <csv.h>
#include <ctype.h>
#include <locale.h>
#include <stdarg.h>
#include <stdbool.h>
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

void ns_put_xml(FILE *out, const char *text)
{
    static const char special[] = "&<>\"'";
    static const char *const entities[] = {"&amp;", "&lt;", "&gt;", "&quot;", "&#39;"};
    char *clean = ns_printable(text);
    for (const char *c = clean; *c; c++) {
        const char *found = strchr(special, *c);
        if (found)
            fputs(entities[found - special], out);
        else
            fputc(*c, out);
    }
    free(clean);
}

void ns_put_xml_format(FILE *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = ns_vformat(format, arguments);
    va_end(arguments);
    ns_put_xml(out, text);
    free(text);
}

static bool is_markdown_syntax(const char *text, const char *c)
{
    if (*c == '_') /* inside a word it is no emphasis */
        return c == text || !isalnum((unsigned char)c[-1]) || !isalnum((unsigned char)c[1]);
    if (*c == ':') /* bare addresses become links */
        return c[1] == '/';
    if (*c == '.')
        return c - text >= 3 && strncasecmp(c - 3, "www", 3) == 0;
    return strchr("\\`*[]|~$#@", *c);
}

void ns_put_markdown(FILE *out, const char *text)
{
    char *clean = ns_printable(text);
    for (const char *c = clean; *c; c++) {
        if (*c == '<' || *c == '&')
            fputs(*c == '<' ? "&lt;" : "&amp;", out);
        else
            fprintf(out, "%s%c", is_markdown_syntax(clean, c) ? "\\" : "", *c);
    }
    free(clean);
}

static bool is_formula(const char *text)
{
    char *end;
    text += strspn(text, " ");
    (void)strtod(text, &end);
    bool is_number = end > text && !*end && strspn(text, "0123456789+-.eE") == strlen(text);
    return *text && strchr("=+-@", *text) && !is_number;
}

void ns_put_csv(FILE *out, const char *text)
{
    char *clean = ns_printable(text);
    char *field = ns_format("%s%s", is_formula(clean) ? "'" : "", clean);
    csv_fwrite(out, field, strlen(field));
    free(field);
    free(clean);
}
