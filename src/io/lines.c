#include "io/lines.h"

#include <ctype.h>
#include <string.h>

#include "core/text_file.h"

#define MAX_FILE (16 << 20)

ns_status ns_read_text(const char *path, char **text, ns_error *err)
{
    return ns_read_text_file(path, MAX_FILE, NS_UTF8_TEXT, text, err);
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
