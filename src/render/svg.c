#include "render/svg.h"

#include <math.h>

#include "render/markup.h"

const char *ns_svg_colour(int index)
{
    /* Petroff's accessible sequence of ten. */
    static const char *const colours[NS_SVG_COLOURS] = {"#3f90da", "#ffa90e", "#bd1f01", "#94a4a2",
                                                        "#832db6", "#a96b59", "#e76300", "#b9ac70",
                                                        "#717581", "#92dadd"};
    return colours[index % NS_SVG_COLOURS];
}

/* A tenth of a pixel is fine enough, and keeps files small. */
static double px(double value)
{
    return round(10 * value) / 10;
}

static void end_shape(FILE *out, ns_paint paint)
{
    if (paint.fill)
        fprintf(out, " fill=\"%s\"", paint.fill);
    if (paint.stroke)
        fprintf(out, " stroke=\"%s\"", paint.stroke);
    if (paint.width > 0)
        fprintf(out, " stroke-width=\"%g\"", paint.width);
    if (paint.opacity > 0)
        fprintf(out, " opacity=\"%.2g\"", paint.opacity);
    if (paint.dashed)
        fputs(" stroke-dasharray=\"4 4\"", out);
    fputs("/>\n", out);
}

void ns_svg_begin(FILE *out, double width, double height, const char *description)
{
    fprintf(out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%g\" height=\"%g\" "
            "viewBox=\"0 0 %g %g\" fill=\"none\" stroke-linecap=\"round\" " NS_SVG_MARK
            " font-size=\"%g\" role=\"img\" "
            "aria-label=\"",
            px(width), px(height), px(width), px(height), NS_SVG_FONT);
    ns_put_xml(out, description);
    fputs("\">\n", out);
}

void ns_svg_end(FILE *out)
{
    fputs("</svg>\n", out);
}

void ns_svg_line(FILE *out, double x1, double y1, double x2, double y2, ns_paint paint)
{
    fprintf(out, "<path d=\"M%g %gL%g %g\"", px(x1), px(y1), px(x2), px(y2));
    end_shape(out, paint);
}

void ns_svg_rect(FILE *out, double x, double y, double width, double height, ns_paint paint)
{
    fprintf(out, "<rect x=\"%g\" y=\"%g\" width=\"%g\" height=\"%g\"", px(x), px(y), px(width),
            px(height));
    end_shape(out, paint);
}

void ns_svg_circle(FILE *out, double x, double y, double radius, ns_paint paint)
{
    fprintf(out, "<circle cx=\"%g\" cy=\"%g\" r=\"%g\"", px(x), px(y), px(radius));
    end_shape(out, paint);
}

void ns_svg_polyline(FILE *out, const double *x, const double *y, int count, ns_paint paint)
{
    fputs("<path d=\"", out);
    bool joined = false;
    for (int i = 0; i < count; i++) {
        bool finite = isfinite(x[i]) && isfinite(y[i]);
        if (finite)
            fprintf(out, joined ? "L%g %g" : "M%g %gh0", px(x[i]), px(y[i]));
        joined = finite;
    }
    fputc('"', out);
    end_shape(out, paint);
}

void ns_svg_dots(FILE *out, const double *x, const double *y, int count, bool square,
                 ns_paint paint)
{
    /* A dot is the two caps of a line of no length. */
    fputs("<path d=\"", out);
    for (int i = 0; i < count; i++) {
        if (isfinite(x[i]) && isfinite(y[i]))
            fprintf(out, "M%g %gh0", px(x[i]), px(y[i]));
    }
    fputs(square ? "\" stroke-linecap=\"square\"" : "\"", out);
    end_shape(out, paint);
}

void ns_svg_text(FILE *out, double x, double y, ns_lettering lettering, const char *text)
{
    double size = lettering.size > 0 ? lettering.size : NS_SVG_FONT;
    fprintf(out, "<text x=\"%g\" y=\"%g\" fill=\"%s\"", px(x), px(y + 0.35 * size),
            lettering.colour ? lettering.colour : NS_SVG_INK);
    if (lettering.anchor != NS_ANCHOR_START)
        fprintf(out, " text-anchor=\"%s\"", lettering.anchor == NS_ANCHOR_END ? "end" : "middle");
    if (lettering.size > 0)
        fprintf(out, " font-size=\"%g\"", px(size));
    if (lettering.bold)
        fputs(" font-weight=\"bold\"", out);
    if (lettering.upwards)
        fprintf(out, " transform=\"rotate(-90 %g %g)\"", px(x), px(y));
    if (lettering.halo)
        fputs(" stroke=\"" NS_SVG_PAPER "\" stroke-width=\"3\" paint-order=\"stroke\"", out);
    fputc('>', out);
    ns_put_xml(out, text);
    fputs("</text>\n", out);
}

double ns_svg_text_width(const char *text)
{
    return 0.58 * NS_SVG_FONT * ns_text_width(text);
}
