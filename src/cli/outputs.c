#include "cli/outputs.h"

#include <errno.h>

#include "core/log.h"
#include "core/text.h"
#include "train/folder.h"

ns_status ns_outlets_choose(ns_outlets *outlets, const ns_result_kinds *kinds,
                            const ns_invocation *call, ns_error *err)
{
    *outlets = (ns_outlets){kinds, call->flags[NS_FLAG_OUT], .printed = -1};
    const char *name = call->flags[NS_FLAG_FORMAT];
    if (name && call->flags[NS_FLAG_JSON])
        return ns_fail(err, NS_BAD_INPUT, "give --json or --format, not both");
    name = call->flags[NS_FLAG_JSON] ? "json" : name;
    if (!name) {
        outlets->printed = outlets->folder ? -1 : 0;
        return NS_OK;
    }
    for (outlets->printed = 0; outlets->printed < kinds->count; outlets->printed++) {
        if (strcmp(name, kinds->formats[outlets->printed].name) == 0)
            return NS_OK;
    }
    return ns_fail(err, NS_BAD_INPUT, "--format is %.80s; expected %s", name, kinds->names);
}

ns_status ns_outlets_open(ns_outlets *outlets, ns_error *err)
{
    if (!outlets->folder)
        return NS_OK;
    for (int i = 0; i < outlets->kinds->count; i++) {
        const ns_result_format *format = &outlets->kinds->formats[i];
        NS_TRY(ns_check_replaceable(outlets->folder, format->file, format->mark, err));
    }
    NS_TRY(ns_make_folder(outlets->folder, err));
    for (int i = 0; i < outlets->kinds->count; i++)
        NS_TRY(ns_folder_open_output(outlets->folder, outlets->kinds->formats[i].file,
                                     &outlets->files[i], err));
    return NS_OK;
}

ns_status ns_outlets_write(ns_outlets *outlets, const void *item, ns_error *err)
{
    const ns_result_kinds *kinds = outlets->kinds;
    bool first = outlets->items++ == 0;
    for (int i = 0; outlets->folder && i < kinds->count; i++)
        kinds->formats[i].write(outlets->files[i].stream, item, first);
    if (outlets->printed < 0) {
        ns_log_progress("%s", ns_plural(outlets->items, kinds->noun).text);
        return NS_OK;
    }
    kinds->formats[outlets->printed].write(stdout, item, first);
    if (fflush(stdout))
        return ns_fail(err, NS_FAILED, "cannot write the result: %s", strerror(errno));
    return NS_OK;
}

ns_status ns_outlets_commit(ns_outlets *outlets, ns_error *err)
{
    const ns_result_kinds *kinds = outlets->kinds;
    if (!outlets->folder)
        return NS_OK;
    for (int i = 0; i < kinds->count; i++)
        NS_TRY(ns_output_sync(&outlets->files[i], err));
    for (int i = 0; i < kinds->count; i++)
        NS_TRY(ns_output_commit(&outlets->files[i], err));
    ns_log("wrote %s to %s in %s", ns_plural(outlets->items, kinds->noun).text, kinds->files,
           outlets->folder);
    return NS_OK;
}

void ns_outlets_close(ns_outlets *outlets)
{
    for (int i = 0; i < NS_MOST_FORMATS; i++)
        ns_output_discard(&outlets->files[i]);
}
