#include "report/gallery_index.h"

#include "core/file.h"
#include "core/memory.h"
#include "report/records.h"
#include "train/folder.h"

#define MAX_NUMBER 10000

ns_fields ns_gallery_index_read(const char *folder)
{
    ns_fields index = {0};
    char *path = ns_run_path(folder, NS_RUN_GALLERY_INDEX);
    ns_error err;
    if (ns_exists(path) && ns_fields_read_json(&index, path, &err) != NS_OK)
        ns_log_warning_text(err.message);
    free(path);
    return index;
}

const char *ns_gallery_entry(const ns_fields *index, const char *list, int place, const char *name)
{
    char *key = ns_format("%s.%d%s%s", list, place, *name ? "." : "", name);
    const char *text = ns_field_text(index, key);
    free(key);
    return text;
}

const char *ns_gallery_text(const ns_fields *index, int value, const char *name)
{
    const char *text = ns_gallery_entry(index, "values", value, name);
    return text ? text : "";
}

static int whole(const char *text)
{
    long number = text ? strtol(text, NULL, 10) : 0;
    return number > 0 && number <= MAX_NUMBER ? (int)number : 0;
}

int ns_gallery_count(const ns_fields *index, int value, const char *name)
{
    return whole(ns_gallery_text(index, value, name));
}

ns_contact_sheet_layout ns_gallery_layout(const ns_fields *index, const char *sheet)
{
    static const char *const parts[] = {"columns", "rows", "height", "width"};
    int sizes[NS_COUNT(parts)];
    for (int i = 0; i < NS_COUNT(parts); i++) {
        char *key = ns_format("%s.%s", sheet, parts[i]);
        sizes[i] = whole(ns_field_text(index, key));
        free(key);
        if (sizes[i] == 0)
            return (ns_contact_sheet_layout){0};
    }
    return (ns_contact_sheet_layout){sizes[0], sizes[1], sizes[2], .width = sizes[3]};
}
