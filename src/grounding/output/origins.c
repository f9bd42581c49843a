#include "grounding/output/origins.h"

const char *ns_origin_columns(bool features)
{
    return features ? ",row" : ",x1,y1,x2,y2";
}

void ns_put_origin_cells(FILE *out, const ns_image_origin *origin, bool features)
{
    if (features && origin->row != NS_UNKNOWN)
        fprintf(out, ",%d", origin->row);
    else if (ns_has_box(origin))
        fprintf(out, ",%d,%d,%d,%d", origin->box[0], origin->box[1], origin->box[2],
                origin->box[3]);
    else
        fputs(features ? "," : ",,,,", out);
}

void ns_origin_json(ns_json *json, const ns_image_origin *origin)
{
    ns_json_text(json, "image", origin->image);
    if (ns_has_box(origin))
        ns_json_ints(json, "box", origin->box, 4);
    if (origin->row != NS_UNKNOWN)
        ns_json_int(json, "row", origin->row);
}
