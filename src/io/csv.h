/* A CSV file as people and spreadsheets save it, read a row at a time.
 *
 * Rows are numbered as a spreadsheet shows them: from 1, with titles and empty rows. */
#ifndef NS_IO_CSV_H
#define NS_IO_CSV_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "core/error.h"

typedef struct ns_csv ns_csv;

/* Finds the header and the delimiter that show most of the columns names[count]. A NULL name is not
 * looked for, and the first must be there. The names must outlive the reader. Every failure is bad
 * input. Close it on failure too. */
ns_status ns_csv_open(ns_csv **opened, const char *path, const char *const *names, int count,
                      ns_error *err);

/* Accepts NULL. */
void ns_csv_close(ns_csv *csv);

bool ns_csv_has(const ns_csv *csv, int column);

/* Until the first row is read: the header's cell at that place, or NULL past its end. It is "" for
 * a cell that one of the columns has. */
const char *ns_csv_other_title(const ns_csv *csv, int place);

/* Makes that cell of the header the column's, whatever its title. */
void ns_csv_assign(ns_csv *csv, int column, int place);

/* Fails, and shows the header, if the column is absent. */
ns_status ns_csv_require(const ns_csv *csv, int column, ns_error *err);

/* Moves to the next row that has a cell in one of the columns. *cells becomes its trimmed cells
 * [count], with "" for absent ones, valid until the next call; or NULL after the last row. */
ns_status ns_csv_next(ns_csv *csv, const char *const **cells, ns_error *err);

int32_t ns_csv_row(const ns_csv *csv);

/* For a file that a program writes: fails if the row has fewer cells than the header. If it also
 * ends the file without a line end, a job may be writing it, and that sets *cut_off instead. */
ns_status ns_csv_check_width(const ns_csv *csv, bool *cut_off, ns_error *err);

/* Whether the cell has that name, but for ASCII case, spaces, dashes, underscores and the # that
 * NumPy puts before a header. */
bool ns_is_called(const char *cell, const char *name);

/* Puts "FILE: row N: " before the message in err, and returns NS_BAD_INPUT. */
ns_status ns_row_blame(const char *path, int32_t row, ns_error *err);

#define ns_row_fail(path, row, err, ...) \
    (ns_error_set(err, __VA_ARGS__), ns_row_blame(path, row, err), NS_BAD_INPUT)

/* A finite number with a decimal point or comma. The message gives the cause alone. */
ns_status ns_cell_number(const char *name, const char *cell, double *number, ns_error *err);

/* Writes a cell in quotes. */
void ns_csv_put_quoted(FILE *out, const char *cell);

#endif
