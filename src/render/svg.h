/* SVG shapes and text, in pixels from the top left. A drawing needs no style sheet: it stands alone
 * as a file, or inside a page, whose light or dark colours it takes. Texts are escaped here;
 * colours are the program's own. */
#ifndef NS_RENDER_SVG_H
#define NS_RENDER_SVG_H

#include <stdbool.h>
#include <stdio.h>

#define NS_SVG_INK "currentColor"
#define NS_SVG_PAPER "Canvas"
#define NS_SVG_COLOURS 10
#define NS_SVG_MARK "stroke-linejoin=\"round\" font-family=\"sans-serif\""
#define NS_SVG_FONT 12.0

/* Colours that people with colour blindness can tell apart. They repeat after NS_SVG_COLOURS. */
const char *ns_svg_colour(int index);

/* Zeros mean no fill, no stroke, one pixel, opaque and solid. */
typedef struct {
    const char *fill, *stroke;
    double width, opacity;
    bool dashed;
} ns_paint;

typedef enum { NS_ANCHOR_START, NS_ANCHOR_MIDDLE, NS_ANCHOR_END } ns_anchor;

/* Zeros mean ink, at NS_SVG_FONT. */
typedef struct {
    ns_anchor anchor;
    const char *colour;
    double size;
    bool bold;
    bool upwards; /* turned to read from the bottom up */
    bool halo;    /* outlined in the paper's colour, to be read over shapes */
} ns_lettering;

/* The description is for screen readers. */
void ns_svg_begin(FILE *out, double width, double height, const char *description);
void ns_svg_end(FILE *out);

void ns_svg_line(FILE *out, double x1, double y1, double x2, double y2, ns_paint paint);
void ns_svg_rect(FILE *out, double x, double y, double width, double height, ns_paint paint);
void ns_svg_circle(FILE *out, double x, double y, double radius, ns_paint paint);

/* A point that is not finite breaks the line. A point without neighbours shows as a dot. */
void ns_svg_polyline(FILE *out, const double *x, const double *y, int count, ns_paint paint);

/* Many dots in one element, in the stroke's colour and as large as its width. */
void ns_svg_dots(FILE *out, const double *x, const double *y, int count, bool square,
                 ns_paint paint);

/* y is the middle of the letters. */
void ns_svg_text(FILE *out, double x, double y, ns_lettering lettering, const char *text);

/* An estimate for layout, at NS_SVG_FONT. */
double ns_svg_text_width(const char *text);

#endif
