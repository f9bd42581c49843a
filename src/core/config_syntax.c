#include "core/config_syntax.h"

#include <ctype.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>

#include "core/memory.h"
#include "core/text.h"
#include "core/text_file.h"

#define MAX_FILE (4 << 20)
#define INCLUDE_PREFIX "*include"
#define DEEPEST_NESTING 32
#define DIGITS "0123456789"

static size_t comment_length(const char *at)
{
    if (at[0] == '#' || strncmp(at, "//", 2) == 0)
        return strcspn(at, "\r\n");
    if (strncmp(at, "/*", 2) != 0)
        return 0;
    const char *end = strstr(at + 2, "*/");
    return end ? (size_t)(end + 2 - at) : 0;
}

/* 0 if the string never closes. */
static size_t string_length(const char *at)
{
    size_t length = 1;
    while (at[length] && at[length] != '"')
        length += at[length] == '\\' && at[length + 1] ? 2 : 1;
    return at[length] ? length + 1 : 0;
}

/* A name or a number, with the sign of an exponent. */
static size_t word_length(const char *at)
{
    size_t length = 0;
    while (isalnum((unsigned char)at[length]) || (at[length] && strchr("_*.+-", at[length])))
        length++;
    return length;
}

static char next_token(const char *at)
{
    for (size_t skip = 1; skip > 0; at += skip)
        skip = isspace((unsigned char)*at) ? 1 : comment_length(at);
    return *at;
}

/* Whole numbers become reals: 1.5 wraps 5000000000 silently, and 1.7 reads 010 as octal. */
static void write_word(FILE *out, const char *word, size_t length)
{
    size_t sign = *word == '-' || *word == '+';
    size_t digits = strspn(word + sign, DIGITS);
    size_t suffix = strspn(word + sign + digits, "L");
    if (digits > 0 && sign + digits + suffix == length)
        fprintf(out, "%.*s.0", (int)(sign + digits), word);
    else if (strncasecmp(word, "0x", 2) == 0 && word[length - 1] != 'L')
        fprintf(out, "%.*sL", (int)length, word);
    else
        fwrite(word, 1, length, out);
}

/* Rewrites the text without moving anything to another line. On failure *at is the place. */
static ns_status rewrite(const char **at, FILE *out, ns_error *err)
{
    int depth = 0, includes = 0;
    for (size_t length; **at; *at += length) {
        const char *c = *at;
        if ((length = comment_length(c)) > 0) {
            /* A block keeps the line numbers. libconfig would run a line comment past a bare CR. */
            if (strncmp(c, "/*", 2) == 0)
                fwrite(c, 1, length, out);
        } else if (strncmp(c, "/*", 2) == 0) {
            return ns_fail(err, NS_BAD_INPUT, "this comment is never closed");
        } else if (*c == '"') {
            if ((length = string_length(c)) == 0)
                return ns_fail(err, NS_BAD_INPUT,
                               "a quotation mark is missing here or above, or follows a backslash");
            fwrite(c, 1, length, out);
        } else if (strncmp(c, "@include", 8) == 0) {
            length = 8;
            fprintf(out, INCLUDE_PREFIX "%d =", includes++);
        } else if ((length = word_length(c)) > 0) {
            write_word(out, c, length);
        } else if ((unsigned char)*c > 0x7f) {
            return ns_fail(err, NS_BAD_INPUT,
                           "a non-ASCII character outside quotes, such as a curly quote or a "
                           "no-break space; retype it");
        } else {
            length = 1;
            depth += (strchr("([{", *c) != NULL) - (strchr(")]}", *c) != NULL);
            if (depth > DEEPEST_NESTING)
                return ns_fail(err, NS_BAD_INPUT, "nested more than %d deep", DEEPEST_NESTING);
            /* Lists, unlike arrays, may mix types and nest. 1.5 rejects a trailing comma. */
            char next = *c == ',' ? next_token(c + 1) : '\0';
            fputc(*c == '[' ? '(' : *c == ']' ? ')' : next == ']' || next == ')' ? ' ' : *c, out);
        }
    }
    fputc('\n', out); /* 1.5 rejects a last comment without one */
    return NS_OK;
}

static ns_status quote_line(const config_t *tree, const char *text, ns_error *err)
{
    for (int line = 1; line < config_error_line(tree) && strchr(text, '\n'); line++)
        text = strchr(text, '\n') + 1;
    text += strspn(text, " \t");
    int length = (int)strcspn(text, "\r\n");
    if (length == 0)
        return ns_fail(err, NS_BAD_INPUT, "%s at the end; is a value or a closing bracket missing?",
                       config_error_text(tree));
    return ns_fail(err, NS_BAD_INPUT, "%s in: %.*s", config_error_text(tree), NS_MIN(length, 120),
                   text);
}

ns_status ns_config_parse(config_t *tree, const char *text, int *line, ns_error *err)
{
    ns_text_builder builder;
    const char *at = text;
    ns_status status = rewrite(&at, ns_text_begin(&builder), err);
    char *rewritten = ns_text_end(&builder);
    *line = 1;
    for (const char *c = text; c < at; c++)
        *line += *c == '\n';
    locale_t own = uselocale(NULL); /* libconfig leaves the thread in the global locale */
    if (status == NS_OK && !config_read_string(tree, rewritten)) {
        *line = NS_MIN(*line, config_error_line(tree));
        status = quote_line(tree, text, err);
    }
    uselocale(own);
    free(rewritten);
    return status;
}

ns_status ns_config_parse_file(config_t *tree, const char *path, ns_error *err)
{
    char *text;
    NS_TRY(ns_read_text_file(path, MAX_FILE, NS_CONFIG_TEXT, &text, err));
    int line;
    ns_status status = ns_config_parse(tree, text, &line, err);
    free(text);
    return status == NS_OK ? NS_OK : ns_fail(err, status, "%s:%d: %s", path, line, err->message);
}

bool ns_is_include(const config_setting_t *setting)
{
    return strncmp(config_setting_name(setting), INCLUDE_PREFIX, strlen(INCLUDE_PREFIX)) == 0;
}
