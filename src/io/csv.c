#include "io/csv.h"

#include <csv.h>
#include <ctype.h>
#include <math.h>
#include <string.h>

#include "core/memory.h"
#include "io/lines.h"

#define LARGEST_FILE (1 << 30)
#define LONGEST_ROW (1 << 20)
#define MOST_ROWS 20000000
#define LAST_HEADER_ROW 100
#define DIGITS "0123456789"

/* One row, cut into cells. */
typedef struct {
    struct csv_parser parser;
    char *text; /* the cells, each with its NUL */
    size_t size;
    int count;
    bool ended;
} record;

struct ns_sheet {
    char *path, *text;
    const char *rest, *header;
    const char *const *names;
    int count, width;
    int32_t row, header_row;
    int *place; /* [count] in a row, or −1 */
    record record;
    char **row_cells;   /* [width] */
    const char **cells; /* [count] */
};

ns_status ns_row_blame(const char *path, int32_t row, ns_error *err)
{
    return ns_fail(err, NS_BAD_INPUT, "%s: row %d: %s", path, row, err->message);
}

static void on_cell(void *text, size_t length, void *context)
{
    record *r = context;
    if (length > 0)
        memcpy(r->text + r->size, text, length);
    r->size += length;
    r->text[r->size++] = '\0';
    r->count++;
}

static void on_row_end(int terminator, void *context)
{
    (void)terminator;
    ((record *)context)->ended = true;
}

static void restart(record *r, char delimiter)
{
    csv_free(&r->parser);
    csv_init(&r->parser, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL);
    csv_set_delim(&r->parser, (unsigned char)delimiter);
    csv_set_blk_size(&r->parser, 1 << 14);
}

/* With its line end. */
static size_t line_length(const char *line)
{
    size_t length = strcspn(line, "\r\n");
    return length + (line[length] == '\r' && line[length + 1] == '\n' ? 2 : line[length] != '\0');
}

/* Cuts the next row off *rest. Returns NULL, or what is wrong with it. */
static const char *read_record(record *r, const char **rest)
{
    r->size = 0;
    r->count = 0;
    r->ended = false;
    for (const char *start = *rest; !r->ended && **rest;) {
        size_t length = line_length(*rest);
        if ((size_t)(*rest - start) + length > LONGEST_ROW)
            return "longer than the limit of 1 MiB; is a quotation mark left open?";
        if (csv_parse(&r->parser, *rest, length, on_cell, on_row_end, r) != length)
            return "a stray quotation mark; put the cell in quotes, and double those inside it";
        *rest += length;
    }
    if (!r->ended && csv_fini(&r->parser, on_cell, on_row_end, r) != 0)
        return "a quotation mark is never closed";
    return NULL;
}

static size_t space_at(const char *text)
{
    return isspace((unsigned char)*text) ? 1 : strncmp(text, "\xc2\xa0", 2) == 0 ? 2 : 0;
}

/* Cuts the next cell off *rest, without spaces or no-break spaces at its ends. */
static char *next_cell(char **rest)
{
    char *cell = *rest;
    *rest += strlen(cell) + 1;
    while (space_at(cell))
        cell += space_at(cell);
    char *end = cell;
    for (char *at = cell; *at;) {
        if (space_at(at))
            at += space_at(at);
        else
            end = ++at;
    }
    *end = '\0';
    return cell;
}

static const char *skip_filler(const char *text)
{
    while (space_at(text) || *text == '_' || *text == '-')
        text += NS_MAX(1, space_at(text));
    return text;
}

/* But for case, spaces, dashes, underscores and the # that NumPy puts before a header. */
static bool is_called(const char *cell, const char *name)
{
    for (cell += *cell == '#';; cell++, name++) {
        cell = skip_filler(cell);
        name = skip_filler(name);
        if (tolower((unsigned char)*cell) != tolower((unsigned char)*name))
            return false;
        if (!*cell)
            return true;
    }
}

/* The column that a header cell stands for, or −1. */
static int column_called(const ns_sheet *sheet, const char *cell, bool *exact)
{
    int found = -1;
    for (int column = sheet->count - 1; column >= 0; column--) {
        const char *name = sheet->names[column];
        if ((*exact = name && strcmp(cell, name) == 0))
            return column;
        if (name && *cell && is_called(cell, name))
            found = column;
    }
    return found;
}

static int count_known(ns_sheet *sheet, const char *line, char delimiter)
{
    restart(&sheet->record, delimiter);
    if (read_record(&sheet->record, &line))
        return 0;
    int known = 0;
    char *rest = sheet->record.text;
    for (int at = 0; at < sheet->record.count; at++)
        known += column_called(sheet, next_cell(&rest), &(bool){false}) >= 0;
    return known;
}

static ns_status find_header(ns_sheet *sheet, ns_error *err)
{
    int most = 0;
    char delimiter = ',';
    const char *line = sheet->text;
    for (int32_t row = 1; *line && row <= LAST_HEADER_ROW; row++, line += line_length(line)) {
        for (const char *tried = ",;\t|"; *tried; tried++) {
            int known = count_known(sheet, line, *tried);
            if (known > most) {
                most = known;
                delimiter = *tried;
                sheet->header = line;
                sheet->header_row = sheet->row = row;
            }
        }
    }
    restart(&sheet->record, delimiter);
    if (most > 0)
        return NS_OK;
    if (!sheet->text[strspn(sheet->text, " \t\r\n")])
        return ns_fail(err, NS_BAD_INPUT, "%s: is empty", sheet->path);
    return ns_fail(err, NS_BAD_INPUT,
                   "%s: found no header with the column %s in the first %d rows; columns are "
                   "separated by commas, semicolons or tabs",
                   sheet->path, sheet->names[0], LAST_HEADER_ROW);
}

/* A name that is spelt exactly wins over those that only resemble it. */
static ns_status place_columns(ns_sheet *sheet, ns_error *err)
{
    sheet->rest = sheet->header;
    read_record(&sheet->record, &sheet->rest);
    sheet->width = sheet->record.count;
    sheet->row_cells = NS_NEW(char *, sheet->width);
    char *rest = sheet->record.text;
    for (int at = 0; at < sheet->width; at++)
        sheet->row_cells[at] = next_cell(&rest);
    for (int column = 0; column < sheet->count; column++)
        sheet->place[column] = -1;
    for (int pass = 0; pass < 2; pass++) {
        for (int at = 0; at < sheet->width; at++) {
            bool exact = false;
            int column = column_called(sheet, sheet->row_cells[at], &exact);
            if (column < 0 || exact != (pass == 0))
                continue;
            int earlier = sheet->place[column];
            if (earlier < 0)
                sheet->place[column] = at;
            else if (exact || strcmp(sheet->row_cells[earlier], sheet->names[column]) != 0)
                return ns_row_fail(sheet->path, sheet->row, err,
                                   "columns %d and %d are both called %s", earlier + 1, at + 1,
                                   sheet->names[column]);
        }
    }
    return NS_OK;
}

ns_status ns_sheet_open(ns_sheet **opened, const char *path, const char *const *names, int count,
                        ns_error *err)
{
    ns_sheet *sheet = *opened = NS_NEW(ns_sheet, 1);
    *sheet = (ns_sheet){.path = ns_format("%s", path),
                        .names = names,
                        .count = count,
                        .place = NS_NEW(int, count),
                        .cells = NS_NEW(const char *, count),
                        .record.text = NS_NEW(char, LONGEST_ROW + 1)};
    NS_TRY(ns_read_long_text(path, LARGEST_FILE, &sheet->text, err));
    NS_TRY(find_header(sheet, err));
    NS_TRY(place_columns(sheet, err));
    return ns_sheet_require(sheet, 0, err);
}

void ns_sheet_close(ns_sheet *sheet)
{
    if (!sheet)
        return;
    csv_free(&sheet->record.parser);
    free(sheet->record.text);
    free(sheet->cells);
    free(sheet->row_cells);
    free(sheet->place);
    free(sheet->text);
    free(sheet->path);
    free(sheet);
}

bool ns_sheet_has(const ns_sheet *sheet, int column)
{
    return sheet->place[column] >= 0;
}

const char *ns_sheet_other_title(const ns_sheet *sheet, int place)
{
    if (place >= sheet->width)
        return NULL;
    for (int column = 0; column < sheet->count; column++) {
        if (sheet->place[column] == place)
            return "";
    }
    return sheet->row_cells[place];
}

void ns_sheet_assign(ns_sheet *sheet, int column, int place)
{
    sheet->place[column] = place;
}

ns_status ns_sheet_require(const ns_sheet *sheet, int column, ns_error *err)
{
    if (ns_sheet_has(sheet, column))
        return NS_OK;
    return ns_row_fail(sheet->path, sheet->header_row, err, "the header has no column %s: %.*s",
                       sheet->names[column], (int)NS_MIN(200, strcspn(sheet->header, "\r\n")),
                       sheet->header);
}

int32_t ns_sheet_row(const ns_sheet *sheet)
{
    return sheet->row;
}

/* *wanted is false for an empty row, and for a repeat of the header where files were joined. */
static ns_status take_cells(ns_sheet *sheet, bool *wanted, ns_error *err)
{
    char *rest = sheet->record.text;
    for (int at = 0; at < sheet->record.count; at++) {
        char *cell = next_cell(&rest);
        if (at < sheet->width)
            sheet->row_cells[at] = cell;
        else if (*cell)
            return ns_row_fail(sheet->path, sheet->row, err,
                               "%d cells, but the header has %d; put a cell that contains the "
                               "delimiter in quotes",
                               sheet->record.count, sheet->width);
    }
    bool filled = false, repeats = true;
    for (int column = 0; column < sheet->count; column++) {
        int at = sheet->place[column];
        const char *cell = at >= 0 && at < sheet->record.count ? sheet->row_cells[at] : "";
        sheet->cells[column] = cell;
        filled |= *cell != '\0';
        repeats = repeats && (at < 0 || is_called(cell, sheet->names[column]));
    }
    /* A short row with text in other columns alone may have another delimiter. */
    for (int at = 0; sheet->record.count < sheet->width && at < sheet->record.count; at++)
        filled |= *sheet->row_cells[at] != '\0';
    *wanted = filled && !repeats;
    return NS_OK;
}

ns_status ns_sheet_next(ns_sheet *sheet, const char *const **cells, ns_error *err)
{
    bool wanted = false;
    *cells = NULL;
    while (!wanted && *sheet->rest) {
        if (++sheet->row > MOST_ROWS)
            return ns_fail(err, NS_BAD_INPUT, "%s: more than the limit of %d rows", sheet->path,
                           MOST_ROWS);
        const char *fault = read_record(&sheet->record, &sheet->rest);
        if (fault)
            return ns_row_fail(sheet->path, sheet->row, err, "%s", fault);
        NS_TRY(take_cells(sheet, &wanted, err));
    }
    *cells = wanted ? sheet->cells : NULL;
    return NS_OK;
}

ns_status ns_cell_number(const char *name, const char *cell, double *number, ns_error *err)
{
    char text[64], *end;
    snprintf(text, sizeof text, "%s", cell);
    char *comma = strchr(text, ',');
    if (comma && comma - text <= 3 && *text > '0' && strspn(comma + 1, DIGITS) == 3 && !comma[4])
        return ns_fail(err, NS_BAD_INPUT,
                       "%s is \"%s\", whose comma may mark thousands or decimals; write it without "
                       "one",
                       name, cell);
    if (comma)
        *comma = '.';
    *number = strtod(text, &end);
    if (end == text || cell[end - text] || !isfinite(*number))
        return ns_fail(err, NS_BAD_INPUT, "%s is \"%.80s\"; expected a number", name, cell);
    return NS_OK;
}
