#include "io/lines.h"

#include <ctype.h>
#include <iconv.h>
#include <string.h>
#include <sys/stat.h>

#include "core/file.h"
#include "core/memory.h"

#define MAX_FILE (16 << 20)

/* The bytes before the first that is no part of UTF-8 text. */
static size_t utf8_length(char *text)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-8");
    char *rest = text;
    for (size_t left = strlen(text); left > 0;) {
        char copy[1 << 14], *to = copy;
        size_t room = sizeof copy, piece = NS_MIN(left, sizeof copy), unread = piece;
        iconv(converter, &rest, &unread, &to, &room);
        left = unread == piece ? 0 : left - (piece - unread);
    }
    iconv_close(converter);
    return (size_t)(rest - text);
}

ns_status ns_read_long_text(const char *path, size_t limit, char **text, ns_error *err)
{
    *text = NULL;
    struct stat info;
    if (stat(path, &info) == 0 && (size_t)info.st_size > limit)
        return ns_fail(err, NS_BAD_INPUT, "%s: larger than the limit of %zu bytes", path, limit);
    size_t size;
    NS_TRY(ns_read_file(path, limit, text, &size, err));
    size_t valid = utf8_length(*text);
    if (valid < size) {
        int line = 1;
        for (size_t at = 0; at < valid; at++)
            line += (*text)[at] == '\n';
        free(*text);
        *text = NULL;
        return ns_fail(err, NS_BAD_INPUT, "%s: not UTF-8 text, in line %d; save it as UTF-8", path,
                       line);
    }
    if (strncmp(*text, "\xef\xbb\xbf", 3) == 0)
        memmove(*text, *text + 3, size - 2);
    return NS_OK;
}

ns_status ns_read_text(const char *path, char **text, ns_error *err)
{
    return ns_read_long_text(path, MAX_FILE, text, err);
}

char *ns_next_line(char **rest)
{
    char *line = *rest, *end = line + strcspn(line, "\r\n");
    if (!*line)
        return NULL;
    *rest = end + (end[0] == '\r' && end[1] == '\n' ? 2 : end[0] != '\0');
    *end = '\0';
    return line;
}

char *ns_trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    for (char *end = text + strlen(text); end > text && isspace((unsigned char)end[-1]);)
        *--end = '\0';
    return text;
}
