#include "io/csv.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "core/memory.h"
#include "core/text_file.h"

#define MAX_FILE (1 << 30)
#define LONGEST_ROW (1 << 20)
#define MAX_ROWS 20000000
#define LAST_HEADER_ROW 100
#define DIGITS "0123456789"

/* One row, cut into cells. */
typedef struct {
    char delimiter;
    char *text; /* the cells, each with its NUL */
    size_t size;
    int count;
} record;

struct ns_csv {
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

/* With its line end. */
static size_t line_length(const char *line)
{
    size_t length = strcspn(line, "\r\n");
    return length + (line[length] == '\r' && line[length + 1] == '\n' ? 2 : line[length] != '\0');
}

static bool ends_cell(const record *r, char c)
{
    return c == r->delimiter || c == '\r' || c == '\n' || c == '\0';
}

static const char *skip_blanks(const record *r, const char *at)
{
    while (*at == ' ' || (*at == '\t' && r->delimiter != '\t'))
        at++;
    return at;
}

/* Copies a cell of RFC 4180, whose quotes may have blanks around them, and leaves *rest at its end.
 * Returns NULL, or what is wrong with it. */
static const char *read_cell(record *r, const char **rest, const char *row)
{
    const char *at = skip_blanks(r, *rest);
    bool quoted = *at == '"';
    for (at += quoted; at - row < LONGEST_ROW; at++) {
        if (quoted ? !*at || (*at == '"' && at[1] != '"') : *at == '"' || ends_cell(r, *at))
            break;
        at += *at == '"';
        r->text[r->size++] = *at;
    }
    if (at - row >= LONGEST_ROW)
        return "longer than the limit of 1 MiB; is a quotation mark left open?";
    if (quoted && !*at)
        return "a quotation mark is never closed";
    r->text[r->size++] = '\0';
    r->count++;
    *rest = quoted ? skip_blanks(r, at + 1) : at;
    return ends_cell(r, **rest)
               ? NULL
               : "a stray quotation mark; put the cell in quotes, and double those inside it";
}

/* Cuts the next row off *rest. A blank one has no cells. Returns NULL, or what is wrong with it. */
static const char *read_record(record *r, const char **rest)
{
    const char *row = *rest, *at = skip_blanks(r, row);
    r->size = 0;
    r->count = 0;
    for (bool goes_on = *at == r->delimiter || !ends_cell(r, *at); goes_on; at += goes_on) {
        const char *fault = read_cell(r, &at, row);
        if (fault)
            return fault;
        goes_on = *at == r->delimiter;
    }
    *rest = at + line_length(at);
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

bool ns_is_called(const char *cell, const char *name)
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
static int column_called(const ns_csv *csv, const char *cell, bool *exact)
{
    int found = -1;
    for (int column = csv->count - 1; column >= 0; column--) {
        const char *name = csv->names[column];
        if ((*exact = name && strcmp(cell, name) == 0))
            return column;
        if (name && *cell && ns_is_called(cell, name))
            found = column;
    }
    return found;
}

static int count_known(ns_csv *csv, const char *line, char delimiter)
{
    csv->record.delimiter = delimiter;
    if (read_record(&csv->record, &line))
        return 0;
    int known = 0;
    char *rest = csv->record.text;
    for (int at = 0; at < csv->record.count; at++)
        known += column_called(csv, next_cell(&rest), &(bool){false}) >= 0;
    return known;
}

static ns_status find_header(ns_csv *csv, ns_error *err)
{
    int most = 0;
    char delimiter = ',';
    const char *line = csv->text;
    for (int32_t row = 1; *line && row <= LAST_HEADER_ROW; row++, line += line_length(line)) {
        for (const char *tried = ",;\t|"; *tried; tried++) {
            int known = count_known(csv, line, *tried);
            if (known > most) {
                most = known;
                delimiter = *tried;
                csv->header = line;
                csv->header_row = csv->row = row;
            }
        }
    }
    csv->record.delimiter = delimiter;
    if (most > 0)
        return NS_OK;
    if (!csv->text[strspn(csv->text, " \t\r\n")])
        return ns_fail(err, NS_BAD_INPUT, "%s: is empty", csv->path);
    return ns_fail(err, NS_BAD_INPUT,
                   "%s: found no header with the column %s in the first %d rows; columns are "
                   "separated by commas, semicolons or tabs",
                   csv->path, csv->names[0], LAST_HEADER_ROW);
}

/* A name that is spelt exactly wins over those that only resemble it. */
static ns_status place_columns(ns_csv *csv, ns_error *err)
{
    csv->rest = csv->header;
    read_record(&csv->record, &csv->rest);
    csv->width = csv->record.count;
    csv->row_cells = NS_NEW(char *, csv->width);
    char *rest = csv->record.text;
    for (int at = 0; at < csv->width; at++)
        csv->row_cells[at] = next_cell(&rest);
    for (int column = 0; column < csv->count; column++)
        csv->place[column] = -1;
    for (int pass = 0; pass < 2; pass++) {
        for (int at = 0; at < csv->width; at++) {
            bool exact = false;
            int column = column_called(csv, csv->row_cells[at], &exact);
            if (column < 0 || exact != (pass == 0))
                continue;
            int earlier = csv->place[column];
            if (earlier < 0)
                csv->place[column] = at;
            else if (exact || strcmp(csv->row_cells[earlier], csv->names[column]) != 0)
                return ns_row_fail(csv->path, csv->row, err, "columns %d and %d are both called %s",
                                   earlier + 1, at + 1, csv->names[column]);
        }
    }
    return NS_OK;
}

ns_status ns_csv_open(ns_csv **opened, const char *path, const char *const *names, int count,
                      ns_error *err)
{
    ns_csv *csv = *opened = NS_NEW(ns_csv, 1);
    *csv = (ns_csv){.path = ns_format("%s", path),
                    .names = names,
                    .count = count,
                    .place = NS_NEW(int, count),
                    .cells = NS_NEW(const char *, count),
                    .record.text = NS_NEW(char, LONGEST_ROW + 1)};
    NS_TRY(ns_read_text_file(path, MAX_FILE, NS_UTF8_TEXT, &csv->text, err));
    NS_TRY(find_header(csv, err));
    NS_TRY(place_columns(csv, err));
    return ns_csv_require(csv, 0, err);
}

void ns_csv_close(ns_csv *csv)
{
    if (!csv)
        return;
    free(csv->record.text);
    free(csv->cells);
    free(csv->row_cells);
    free(csv->place);
    free(csv->text);
    free(csv->path);
    free(csv);
}

bool ns_csv_has(const ns_csv *csv, int column)
{
    return csv->place[column] >= 0;
}

const char *ns_csv_other_title(const ns_csv *csv, int place)
{
    if (place >= csv->width)
        return NULL;
    for (int column = 0; column < csv->count; column++) {
        if (csv->place[column] == place)
            return "";
    }
    return csv->row_cells[place];
}

void ns_csv_assign(ns_csv *csv, int column, int place)
{
    csv->place[column] = place;
}

ns_status ns_csv_require(const ns_csv *csv, int column, ns_error *err)
{
    if (ns_csv_has(csv, column))
        return NS_OK;
    return ns_row_fail(csv->path, csv->header_row, err, "the header has no column %s: %.*s",
                       csv->names[column], (int)NS_MIN(200, strcspn(csv->header, "\r\n")),
                       csv->header);
}

int32_t ns_csv_row(const ns_csv *csv)
{
    return csv->row;
}

ns_status ns_csv_check_width(const ns_csv *csv, bool *cut_off, ns_error *err)
{
    bool is_short = csv->record.count < csv->width;
    *cut_off = is_short && !strchr("\r\n", csv->rest[-1]);
    if (is_short && !*cut_off)
        return ns_fail(err, NS_BAD_INPUT, "%s: row %d has %d columns, the header %d", csv->path,
                       csv->row, csv->record.count, csv->width);
    return NS_OK;
}

/* *wanted is false for an empty row, and for a repeat of the header where files were joined. */
static ns_status take_cells(ns_csv *csv, bool *wanted, ns_error *err)
{
    char *rest = csv->record.text;
    for (int at = 0; at < csv->record.count; at++) {
        char *cell = next_cell(&rest);
        if (at < csv->width)
            csv->row_cells[at] = cell;
        else if (*cell)
            return ns_row_fail(csv->path, csv->row, err,
                               "%d cells, but the header has %d; put a cell that contains the "
                               "delimiter in quotes",
                               csv->record.count, csv->width);
    }
    bool filled = false, repeats = true;
    for (int column = 0; column < csv->count; column++) {
        int at = csv->place[column];
        const char *cell = at >= 0 && at < csv->record.count ? csv->row_cells[at] : "";
        csv->cells[column] = cell;
        filled |= *cell != '\0';
        repeats = repeats && (at < 0 || ns_is_called(cell, csv->names[column]));
    }
    /* A short row with text in other columns alone may have another delimiter. */
    for (int at = 0; csv->record.count < csv->width && at < csv->record.count; at++)
        filled |= *csv->row_cells[at] != '\0';
    *wanted = filled && !repeats;
    return NS_OK;
}

ns_status ns_csv_next(ns_csv *csv, const char *const **cells, ns_error *err)
{
    bool wanted = false;
    *cells = NULL;
    while (!wanted && *csv->rest) {
        if (++csv->row > MAX_ROWS)
            return ns_fail(err, NS_BAD_INPUT, "%s: more than the limit of %d rows", csv->path,
                           MAX_ROWS);
        const char *fault = read_record(&csv->record, &csv->rest);
        if (fault)
            return ns_row_fail(csv->path, csv->row, err, "%s", fault);
        NS_TRY(take_cells(csv, &wanted, err));
    }
    *cells = wanted ? csv->cells : NULL;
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

void ns_csv_put_quoted(FILE *out, const char *cell)
{
    fputc('"', out);
    for (; *cell; cell++) {
        if (*cell == '"')
            fputc('"', out);
        fputc(*cell, out);
    }
    fputc('"', out);
}
