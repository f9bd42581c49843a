/* nesy_predictor_network */
#include "grounding/network.h"
#include "api/predictor.h"
#include "core/memory.h"

static ns_status write_network(nesy_predictor *p, const void *arguments, FILE *out, ns_error *err)
{
    char **const *arrays = arguments;
    if (!*arrays)
        return ns_fail(err, NS_BAD_INPUT, "nesy_predictor_network: arrays is NULL");
    NS_TRY(ns_predictor_expect(p, NS_GROUNDING, "nesy_predictor_network", err));
    ns_json *json = ns_json_new(false);
    ns_json_int(json, "format_version", NS_JSON_VERSION);
    ns_sample_levels levels = p->input.levels;
    ns_json_ints(json, "levels", (int32_t[]){levels.black, levels.white}, levels.white > 0 ? 2 : 0);
    ns_text_builder values;
    ns_status status = ns_write_network(json, ns_text_begin(&values), &p->concepts,
                                        p->workspace.context.backend, err);
    char *text = ns_json_finish(json), *bytes = ns_text_end(&values);
    fputs(text, out);
    free(text);
    if (status == NS_OK)
        **arrays = bytes;
    else
        free(bytes);
    return status;
}

nesy_status nesy_predictor_network(nesy_predictor *predictor, char **json, char **arrays)
{
    if (arrays)
        *arrays = NULL;
    return ns_predictor_call(__func__, predictor, write_network, (const void *)&arrays, json);
}
