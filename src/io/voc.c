#include "io/voc.h"

#include <expat.h>
#include <math.h>
#include <string.h>

#include "core/file.h"
#include "core/memory.h"
#include "io/csv.h"
#include "io/lines.h"

#define MAX_FILE (16 << 20)
#define LONGEST_TEXT 1000
#define MAX_COORDINATE 1e9

/* The elements that matter. Those from NAME on hold text, and occur once in their parent. */
enum { NONE, ANNOTATION, SIZE, OBJECT, BOX, NAME, XMIN, YMIN, XMAX, YMAX, WIDTH, HEIGHT, TAGS };

static const struct {
    const char *name;
    int parent;
} tags[TAGS] = {[ANNOTATION] = {"annotation", NONE},
                [SIZE] = {"size", ANNOTATION},
                [OBJECT] = {"object", ANNOTATION},
                [BOX] = {"bndbox", OBJECT},
                [NAME] = {"name", OBJECT},
                [XMIN] = {"xmin", BOX},
                [YMIN] = {"ymin", BOX},
                [XMAX] = {"xmax", BOX},
                [YMAX] = {"ymax", BOX},
                [WIDTH] = {"width", SIZE},
                [HEIGHT] = {"height", SIZE}};

typedef struct {
    XML_Parser parser;
    ns_voc *voc;
    ns_error *err;
    int32_t faulty_line; /* 0 while all is well */
    int open;            /* the innermost open element that matters */
    int ignored;         /* the open elements within it */
    bool seen[TAGS];
    double numbers[TAGS];
    char text[LONGEST_TEXT + 1];
    int length;
} reader;

static int32_t current_line(const reader *r)
{
    return (int32_t)XML_GetCurrentLineNumber(r->parser);
}

static ns_status open_element(reader *r, const char *name, ns_error *err)
{
    int tag = ANNOTATION;
    while (tag < TAGS && (tags[tag].parent != r->open || strcasecmp(tags[tag].name, name) != 0))
        tag++;
    if (tag == TAGS && r->open == NONE)
        return ns_fail(err, NS_BAD_INPUT, "the root is <%.80s>; Pascal VOC has <annotation>", name);
    if (tag == TAGS || r->ignored > 0) {
        r->ignored++;
        return NS_OK;
    }
    if (tag >= NAME && r->seen[tag])
        return ns_fail(err, NS_BAD_INPUT, "a second <%s> in one <%s>", tags[tag].name,
                       tag >= WIDTH ? "annotation" : "object");
    if (tag == OBJECT) {
        NS_GROW(r->voc->objects, r->voc->count);
        r->voc->objects[r->voc->count++] = (ns_voc_object){.line = current_line(r)};
        memset(r->seen + NAME, 0, (WIDTH - NAME) * sizeof *r->seen);
    }
    r->seen[r->open = tag] = true;
    r->length = 0;
    return NS_OK;
}

/* VOC counts pixels from 1 and includes both ends. Tools that count from 0 lose nothing. */
static ns_status close_object(reader *r, ns_error *err)
{
    int32_t *box = r->voc->objects[r->voc->count - 1].box;
    bool within_one = true, fractional = false;
    for (int tag = XMIN; tag <= YMAX; tag++) {
        if (!r->seen[tag])
            return ns_fail(err, NS_BAD_INPUT, "the <object> has no <bndbox> with <%s>",
                           tags[tag].name);
        box[tag - XMIN] = (int32_t)lround(r->numbers[tag]);
        within_one &= r->numbers[tag] <= 1;
        fractional |= r->numbers[tag] != box[tag - XMIN];
    }
    if (within_one && fractional)
        return ns_fail(err, NS_BAD_INPUT,
                       "the box seems to be in fractions of the picture; give it in pixels");
    for (int axis = 0; axis < 2; axis++) {
        box[axis] -= box[axis] > 0;
        if (box[axis + 2] <= box[axis])
            return ns_fail(err, NS_BAD_INPUT, "the box is empty: %s is %g and %s is %g",
                           tags[XMIN + axis].name, r->numbers[XMIN + axis], tags[XMAX + axis].name,
                           r->numbers[XMAX + axis]);
    }
    return NS_OK;
}

static ns_status close_element(reader *r, int tag, ns_error *err)
{
    r->text[r->length] = '\0';
    const char *text = ns_trim(r->text);
    if (tag == OBJECT)
        return close_object(r, err);
    if (tag == NAME && *text)
        r->voc->objects[r->voc->count - 1].name = ns_format("%s", text);
    if (tag <= NAME || (tag >= WIDTH && !*text))
        return NS_OK;
    NS_TRY(ns_cell_number(tags[tag].name, text, &r->numbers[tag], err));
    if (fabs(r->numbers[tag]) > MAX_COORDINATE)
        return ns_fail(err, NS_BAD_INPUT, "%s is %g, far outside any picture", tags[tag].name,
                       r->numbers[tag]);
    return NS_OK;
}

/* Expat may still call a handler after this. */
static void stop(reader *r, int32_t line)
{
    r->faulty_line = line;
    XML_StopParser(r->parser, XML_FALSE);
}

static void on_start(void *context, const char *name, const char **attributes)
{
    (void)attributes;
    reader *r = context;
    if (!r->faulty_line && open_element(r, name, r->err) != NS_OK)
        stop(r, current_line(r));
}

static void on_end(void *context, const char *name)
{
    (void)name;
    reader *r = context;
    if (r->faulty_line || r->ignored > 0) {
        r->ignored--;
        return;
    }
    int tag = r->open;
    r->open = tags[tag].parent;
    if (close_element(r, tag, r->err) != NS_OK)
        stop(r, tag == OBJECT ? r->voc->objects[r->voc->count - 1].line : current_line(r));
}

static void on_text(void *context, const char *text, int length)
{
    reader *r = context;
    if (r->faulty_line || r->open < NAME || r->ignored > 0)
        return;
    if (length > LONGEST_TEXT - r->length) {
        ns_error_set(r->err, "<%s> is longer than the limit of %d bytes", tags[r->open].name,
                     LONGEST_TEXT);
        stop(r, current_line(r));
        return;
    }
    memcpy(r->text + r->length, text, (size_t)length);
    r->length += length;
}

ns_status ns_voc_read(ns_voc *voc, const char *path, ns_error *err)
{
    *voc = (ns_voc){0};
    char *bytes;
    size_t size;
    NS_TRY(ns_read_file(path, MAX_FILE, &bytes, &size, err));
    reader r = {.parser = XML_ParserCreate(NULL), .voc = voc, .err = err};
    if (!r.parser)
        ns_fatal("out of memory");
    XML_SetUserData(r.parser, &r);
    XML_SetElementHandler(r.parser, on_start, on_end);
    XML_SetCharacterDataHandler(r.parser, on_text);
    if (XML_Parse(r.parser, bytes, (int)size, XML_TRUE) != XML_STATUS_OK && !r.faulty_line) {
        enum XML_Error code = XML_GetErrorCode(r.parser);
        ns_error_set(err, "bad XML: %s%s", XML_ErrorString(code),
                     code == XML_ERROR_INVALID_TOKEN || code == XML_ERROR_UNKNOWN_ENCODING
                         ? "; it must be UTF-8, with &amp; for & and &lt; for < in texts"
                         : "");
        r.faulty_line = current_line(&r);
    }
    XML_ParserFree(r.parser);
    free(bytes);
    if (r.faulty_line)
        return ns_fail(err, NS_BAD_INPUT, "%s:%d: %s", path, r.faulty_line, err->message);
    voc->width = (int32_t)lround(r.numbers[WIDTH]);
    voc->height = (int32_t)lround(r.numbers[HEIGHT]);
    return NS_OK;
}

void ns_voc_free(ns_voc *voc)
{
    for (int32_t at = 0; at < voc->count; at++)
        free(voc->objects[at].name);
    free(voc->objects);
    *voc = (ns_voc){0};
}
