#include "core/text_file.h"

#include <iconv.h>
#include <string.h>
#include <sys/stat.h>

#include "core/file.h"
#include "core/memory.h"

/* The bytes before the first that is no part of UTF-8 text. */
static size_t utf8_length(char *text)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-8");
    char *rest = text;
    for (size_t left = strlen(text); left > 0;) {
        char copy[1 << 14], *to = copy;
        size_t room = sizeof copy, part = NS_MIN(left, sizeof copy), unread = part;
        iconv(converter, &rest, &unread, &to, &room);
        left = unread == part ? 0 : left - (part - unread);
    }
    iconv_close(converter);
    return (size_t)(rest - text);
}

static ns_status check_text(const char *path, char *text, size_t size, ns_text_kind kind,
                            ns_error *err)
{
    size_t valid = kind == NS_UTF8_TEXT ? utf8_length(text) : strlen(text);
    if (valid == size)
        return NS_OK;
    if (kind == NS_GENERATED_TEXT)
        return ns_fail(err, NS_BAD_INPUT, "%s: has NUL bytes; it is damaged or not UTF-8", path);
    if (kind == NS_CONFIG_TEXT)
        return ns_fail(err, NS_BAD_INPUT, "%s: not UTF-8 text; save it as UTF-8", path);
    int line = 1;
    for (size_t at = 0; at < valid; at++)
        line += text[at] == '\n';
    return ns_fail(err, NS_BAD_INPUT, "%s: not UTF-8 text, in line %d; save it as UTF-8", path,
                   line);
}

ns_status ns_read_text_file(const char *path, size_t limit, ns_text_kind kind, char **text,
                            ns_error *err)
{
    *text = NULL;
    struct stat info;
    if (stat(path, &info) == 0 && (size_t)info.st_size > limit)
        return ns_fail(err, NS_BAD_INPUT, "%s: larger than the limit of %zu bytes", path, limit);
    char *bytes;
    size_t size, mark = strlen(NS_BYTE_ORDER_MARK);
    NS_TRY(ns_read_file(path, limit, &bytes, &size, err));
    if (check_text(path, bytes, size, kind, err) != NS_OK) {
        free(bytes);
        return NS_BAD_INPUT;
    }
    if (strncmp(bytes, NS_BYTE_ORDER_MARK, mark) == 0)
        memmove(bytes, bytes + mark, size - mark + 1);
    *text = bytes;
    return NS_OK;
}
