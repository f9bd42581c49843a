/* The one reader of whole text files. */
#ifndef NS_CORE_TEXT_FILE_H
#define NS_CORE_TEXT_FILE_H

#include <stddef.h>

#include "core/error.h"

#define NS_BYTE_ORDER_MARK "\xef\xbb\xbf"

/* None may hold a NUL byte. The last two may hold paths, which need not be UTF-8. */
typedef enum {
    NS_UTF8_TEXT,
    NS_CONFIG_TEXT,
    NS_GENERATED_TEXT /* a program wrote it, so a NUL byte means damage */
} ns_text_kind;

/* Reads at most `limit` bytes, and drops the byte-order mark. Every failure is bad input. The
 * caller frees *text, which is NULL on failure. */
ns_status ns_read_text_file(const char *path, size_t limit, ns_text_kind kind, char **text,
                            ns_error *err);

#endif
