/* The files below a folder. */
#ifndef NS_IO_FOLDER_WALK_H
#define NS_IO_FOLDER_WALK_H

#include "core/error.h"

typedef ns_status ns_file_visitor(void *context, const char *path, ns_error *err);

/* In place of endings: every image, also in a format that cannot be read. */
#define NS_ALL_IMAGES NULL

/* Visits those with one of the endings, such as ".png .jpg", in the order of their names. Hidden
 * names are left out, and a folder that links reach twice is walked once. */
ns_status ns_walk_folder(const char *folder, const char *endings, ns_file_visitor *visit,
                         void *context, ns_error *err);

#endif
