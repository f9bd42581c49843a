/* The columns of a header that are, or look like, a box. */
#ifndef NS_DATA_MANIFEST_BOX_COLUMNS_H
#define NS_DATA_MANIFEST_BOX_COLUMNS_H

#include "io/csv.h"

/* Among the titles that no column has: a box's corners under other names than x1, y1, x2, y2. */
bool ns_find_box_corners(const ns_csv *csv, int places[4]);

/* The place of a title that belongs to a box of another form, such as x, y, w, h; or -1. */
int ns_find_box_lookalike(const ns_csv *csv);

/* The place of a title such as bbox, whose cells may each hold a whole box; or -1. */
int ns_find_box_cell(const ns_csv *csv);
bool ns_holds_a_box(const char *cell);

#endif
