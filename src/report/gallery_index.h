/* A run's gallery.json: its values, its questions, and where their tiles lie on the sheets. */
#ifndef NS_REPORT_GALLERY_INDEX_H
#define NS_REPORT_GALLERY_INDEX_H

#include "io/fields.h"
#include "render/contact_sheet.h"

/* Empty if the run has none; one that cannot be read costs a warning. The caller frees it. */
ns_fields ns_gallery_index_read(const char *folder);

/* A member of the list's entry at this place, or with "" the entry itself. NULL if it is missing.
 */
const char *ns_gallery_entry(const ns_fields *index, const char *list, int place, const char *name);

/* Of the list of values: "" for what is missing, and 0 for what is no count. */
const char *ns_gallery_text(const ns_fields *index, int value, const char *name);
int ns_gallery_count(const ns_fields *index, int value, const char *name);

/* Of the sheet "gallery" or "to_label". Its width is 0 if there is none. */
ns_contact_sheet_layout ns_gallery_layout(const ns_fields *index, const char *sheet);

#endif
