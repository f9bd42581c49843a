/* The columns of a CSV with an image a row: a manifest, or concept labels. */
#ifndef NS_DATA_MANIFEST_IMAGE_CSV_H
#define NS_DATA_MANIFEST_IMAGE_CSV_H

#include "data/images/dataset.h"
#include "io/csv.h"
#include "logic/knowledge.h"

/* The label columns follow, and then the concepts. */
enum {
    NS_COLUMN_IMAGE,
    NS_COLUMN_X1,
    NS_COLUMN_ROW = NS_COLUMN_X1 + 4,
    NS_COLUMN_EXAMPLE,
    NS_COLUMN_LABEL
};

typedef struct {
    ns_csv *csv;
    const char *path;
    const ns_vocabulary *vocabulary;
    const char **names;
    int first_concept;
    bool has_concepts;
    char *box_titles[4];      /* where the corners have other names than x1, y1, x2, y2 */
    char *unread_box;         /* the title of a box in a form that is not read; or NULL */
    bool box_in_one_cell;     /* then it is the column of x1, and only its cells tell */
    const char *const *cells; /* of the current row; NULL after the last */
} ns_image_csv;

/* The path and the knowledge must outlive it. Close it on failure too. */
ns_status ns_image_csv_open(ns_image_csv *csv, const char *path, const ns_knowledge *knowledge,
                            ns_error *err);
void ns_image_csv_close(ns_image_csv *csv);

/* Before the first row. Fails if one of these columns is absent, and another is nearly called so.
 */
ns_status ns_image_csv_check_spelling(const ns_image_csv *csv, int begin, int end, ns_error *err);

/* Calls `take` for each row, and puts the file and the row before its message. */
ns_status ns_image_csv_walk(ns_image_csv *csv,
                            ns_status (*take)(void *context, const ns_image_csv *, ns_error *),
                            void *context, ns_error *err);

/* The part of its file that the row means: a box of an image, or a row of a .npy file. */
ns_status ns_image_csv_part(const ns_image_csv *csv, int32_t box[4], int32_t *row, ns_error *err);

bool ns_image_csv_gives_concepts(const ns_image_csv *csv);

/* Concept values for images 0..count−1. Start from {0}. */
typedef struct {
    int32_t *values; /* [count][concepts], or NS_UNKNOWN; the owner frees them */
    int32_t count;
} ns_concept_table;

/* Adds unknown rows until there are so many. */
ns_status ns_concept_table_reach(ns_concept_table *table, int64_t count, int concepts,
                                 ns_error *err);

/* Enters the row's concepts for that image. They must agree with what it has. */
ns_status ns_image_csv_concepts(const ns_image_csv *csv, ns_concept_table *table, int32_t image,
                                ns_error *err);

#endif
