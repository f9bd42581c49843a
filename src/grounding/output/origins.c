#include "grounding/output/origins.h"

void ns_put_origin_header(FILE *out, ns_origin_columns columns)
{
    fprintf(out, "%s%s", columns.box ? ",x1,y1,x2,y2" : "", columns.row ? ",row" : "");
}

void ns_put_origin_cells(FILE *out, const ns_image_origin *origin, ns_origin_columns columns)
{
    if (columns.box && ns_has_box(origin))
        fprintf(out, ",%d,%d,%d,%d", origin->box[0], origin->box[1], origin->box[2],
                origin->box[3]);
    else if (columns.box)
        fputs(",,,,", out);
    if (columns.row && origin->row != NS_UNKNOWN)
        fprintf(out, ",%d", origin->row);
    else if (columns.row)
        fputc(',', out);
}

void ns_origin_json(ns_json *json, const ns_image_origin *origin)
{
    ns_json_text(json, "image", origin->image);
    if (ns_has_box(origin))
        ns_json_ints(json, "box", origin->box, 4);
    if (origin->row != NS_UNKNOWN)
        ns_json_int(json, "row", origin->row);
}
