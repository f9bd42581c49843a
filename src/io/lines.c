#include "io/lines.h"

#include <ctype.h>
#include <iconv.h>
#include <string.h>

#include "core/file.h"
#include "core/memory.h"

#define LARGEST_FILE (16 << 20)

static bool is_utf8(char *text, size_t size)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-8");
    size_t room = size;
    char *copy = ns_alloc(1, size + 1), *to = copy;
    bool valid = iconv(converter, &text, &size, &to, &room) != (size_t)-1;
    free(copy);
    iconv_close(converter);
    return valid;
}

ns_status ns_read_text(const char *path, char **text, ns_error *err)
{
    size_t size;
    NS_TRY(ns_read_file(path, LARGEST_FILE, text, &size, err));
    if (strlen(*text) != size || !is_utf8(*text, size)) {
        free(*text);
        *text = NULL;
        return ns_fail(err, NS_BAD_INPUT, "%s: not UTF-8 text; save it as UTF-8", path);
    }
    if (strncmp(*text, "\xef\xbb\xbf", 3) == 0)
        memmove(*text, *text + 3, size - 2);
    return NS_OK;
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
