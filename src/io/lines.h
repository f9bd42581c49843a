/* Text files that people type. */
#ifndef NS_IO_LINES_H
#define NS_IO_LINES_H

#include "core/error.h"

/* Reads UTF-8 text of at most 16 MB, without its byte-order mark. The caller frees *text, which is
 * NULL on failure. */
ns_status ns_read_text(const char *path, char **text, ns_error *err);

/* Cuts the next line, ended by LF, CRLF or CR, off *rest. NULL after the last. */
char *ns_next_line(char **rest);

/* Cuts off white space at both ends, in place. */
char *ns_trim(char *text);

#endif
