/* A CSV file that nesy wrote, such as a run's log, read by its header through libcsv. */
#ifndef NS_IO_COLUMNS_H
#define NS_IO_COLUMNS_H

#include "core/error.h"

typedef struct {
    int rows, columns;
    char **names;   /* [columns] */
    char **entries; /* [rows][columns] */
} ns_columns;

/* The file may have up to 64 MiB. A last line that is short and has no line end is dropped, since
 * a job may be writing it. Every failure is bad input, and leaves *table empty. */
ns_status ns_columns_read(ns_columns *table, const char *path, ns_error *err);
void ns_columns_free(ns_columns *table);

/* The place of the column of that name, or -1. */
int ns_column(const ns_columns *table, const char *name);

/* Column -1 reads as "", and what is not a number as NaN. */
const char *ns_column_text(const ns_columns *table, int row, int column);
double ns_column_number(const ns_columns *table, int row, int column);

#endif
