#include "io/columns.h"

#include <csv.h>
#include <math.h>
#include <string.h>

#include "core/file.h"
#include "core/memory.h"

#define MAX_FILE (64 << 20)

typedef struct {
    char **texts; /* the header, then the rows */
    int count, columns;
    int lines;       /* that were whole, with the header */
    int wrong_width; /* of the first line that was not */
} csv_reader;

static void on_entry(void *text, size_t length, void *context)
{
    csv_reader *reader = context;
    if (reader->wrong_width)
        return;
    NS_GROW(reader->texts, reader->count);
    reader->texts[reader->count++] = ns_format("%.*s", (int)length, length ? (char *)text : "");
}

static void on_line_end(int terminator, void *context)
{
    csv_reader *reader = context;
    if (reader->lines == 0)
        reader->columns = reader->count;
    int width = reader->count - reader->lines * reader->columns;
    if (width == reader->columns)
        reader->lines++;
    else if (terminator != -1 || width > reader->columns)
        reader->wrong_width = width;
}

ns_status ns_columns_read(ns_columns *table, const char *path, ns_error *err)
{
    *table = (ns_columns){0};
    char *bytes;
    size_t size;
    NS_TRY(ns_read_file(path, MAX_FILE, &bytes, &size, err));
    size_t mark = strncmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    csv_reader reader = {0};
    struct csv_parser parser;
    csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI);
    bool parsed = strlen(bytes) == size &&
                  csv_parse(&parser, bytes + mark, size - mark, on_entry, on_line_end, &reader) ==
                      size - mark &&
                  csv_fini(&parser, on_entry, on_line_end, &reader) == 0;
    csv_free(&parser);
    ns_status status = NS_BAD_INPUT;
    if (strlen(bytes) < size)
        ns_error_set(err, "%s: has NUL bytes; it is damaged or not UTF-8", path);
    else if (reader.wrong_width)
        ns_error_set(err, "%s: row %d has %d columns, the header %d", path, reader.lines + 1,
                     reader.wrong_width, reader.columns);
    else if (!parsed)
        ns_error_set(err, "%s: row %d has a stray quotation mark", path, reader.lines + 1);
    else if (reader.lines == 0)
        ns_error_set(err, "%s: is empty", path);
    else
        status = NS_OK;
    free(bytes);
    int kept = status == NS_OK ? reader.lines * reader.columns : 0;
    for (int i = kept; i < reader.count; i++)
        free(reader.texts[i]);
    if (status == NS_OK)
        *table = (ns_columns){reader.lines - 1, reader.columns, reader.texts,
                              reader.texts + reader.columns};
    else
        free(reader.texts);
    return status;
}

void ns_columns_free(ns_columns *table)
{
    for (int i = 0; i < (table->rows + 1) * table->columns; i++)
        free(table->names[i]);
    free(table->names);
    *table = (ns_columns){0};
}

int ns_column(const ns_columns *table, const char *name)
{
    for (int column = 0; column < table->columns; column++) {
        if (strcmp(table->names[column], name) == 0)
            return column;
    }
    return -1;
}

const char *ns_column_text(const ns_columns *table, int row, int column)
{
    return column < 0 ? "" : table->entries[row * table->columns + column];
}

double ns_column_number(const ns_columns *table, int row, int column)
{
    const char *text = ns_column_text(table, row, column);
    char *end;
    double value = strtod(text, &end);
    return end == text || *end ? NAN : value;
}
