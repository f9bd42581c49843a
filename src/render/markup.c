#include "render/markup.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdbool.h>
#include <string.h>

#include "core/memory.h"
#include "io/csv.h"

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

void ns_put_dot(FILE *out, const char *text)
{
    char *clean = ns_printable(text);
    for (const char *c = clean; *c; c++) {
        if (*c == '&') /* Graphviz reads HTML entities */
            fputs("&amp;", out);
        else
            fprintf(out, "%s%c", *c == '"' || *c == '\\' ? "\\" : "", *c);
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
    ns_csv_put_quoted(out, field);
    free(field);
    free(clean);
}

void ns_put_csv_value(FILE *out, const char *text)
{
    const char *digits = text + (*text == '-');
    fputc(',', out);
    if (*digits && digits[strspn(digits, "0123456789")] == '\0')
        fputs(text, out);
    else
        ns_put_csv(out, text);
}

void ns_put_png_address(FILE *out, const void *bytes, size_t size)
{
    fputs("data:image/png,", out);
    for (size_t at = 0; at < size; at++)
        fprintf(out, "%%%02x", ((const unsigned char *)bytes)[at]);
}
