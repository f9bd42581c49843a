#include "cli/outputs.h"

#include <errno.h>

#include "core/log.h"
#include "core/text.h"
#include "train/folder.h"

ns_status ns_outputs_choose(ns_outputs *outputs, const ns_result_kinds *kinds,
                            const ns_invocation *call, ns_error *err)
{
    *outputs = (ns_outputs){kinds, call->flags[NS_FLAG_OUT], .printed = -1};
    const char *name = call->flags[NS_FLAG_FORMAT];
    if (name && call->flags[NS_FLAG_JSON])
        return ns_fail(err, NS_BAD_INPUT, "give --json or --format, not both");
    name = call->flags[NS_FLAG_JSON] ? "json" : name;
    if (!name) {
        outputs->printed = outputs->folder ? -1 : 0;
        return NS_OK;
    }
    for (outputs->printed = 0; outputs->printed < kinds->count; outputs->printed++) {
        if (strcmp(name, kinds->formats[outputs->printed].name) == 0)
            return NS_OK;
    }
    return ns_fail(err, NS_BAD_INPUT, "--format is %.80s; expected %s", name, kinds->names);
}

ns_status ns_outputs_open(ns_outputs *outputs, ns_error *err)
{
    if (!outputs->folder)
        return NS_OK;
    for (int i = 0; i < outputs->kinds->count; i++) {
        const ns_result_format *format = &outputs->kinds->formats[i];
        NS_TRY(ns_check_replaceable(outputs->folder, format->file, format->mark, err));
    }
    NS_TRY(ns_make_folder(outputs->folder, err));
    for (int i = 0; i < outputs->kinds->count; i++)
        NS_TRY(ns_folder_open_output(outputs->folder, outputs->kinds->formats[i].file,
                                     &outputs->files[i], err));
    return NS_OK;
}

ns_status ns_outputs_write(ns_outputs *outputs, const void *item, ns_error *err)
{
    const ns_result_kinds *kinds = outputs->kinds;
    bool first = outputs->items++ == 0;
    for (int i = 0; outputs->folder && i < kinds->count; i++)
        kinds->formats[i].write(outputs->files[i].stream, item, first);
    if (outputs->printed < 0) {
        ns_log_progress("%s", ns_plural(outputs->items, kinds->noun).text);
        return NS_OK;
    }
    kinds->formats[outputs->printed].write(stdout, item, first);
    if (fflush(stdout))
        return ns_fail(err, NS_FAILED, "cannot write the result: %s", strerror(errno));
    return NS_OK;
}

ns_status ns_outputs_commit(ns_outputs *outputs, ns_error *err)
{
    const ns_result_kinds *kinds = outputs->kinds;
    if (!outputs->folder)
        return NS_OK;
    for (int i = 0; i < kinds->count; i++)
        NS_TRY(ns_output_sync(&outputs->files[i], err));
    for (int i = 0; i < kinds->count; i++)
        NS_TRY(ns_output_commit(&outputs->files[i], err));
    ns_log("wrote %s to %s in %s", ns_plural(outputs->items, kinds->noun).text, kinds->files,
           outputs->folder);
    return NS_OK;
}

void ns_outputs_close(ns_outputs *outputs)
{
    for (int i = 0; i < NS_MAX_FORMATS; i++)
        ns_output_discard(&outputs->files[i]);
}
