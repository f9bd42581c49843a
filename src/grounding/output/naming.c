#include "grounding/output/naming.h"

#include <inttypes.h>

#include "core/text.h"

static void put_binding(FILE *out, const ns_grounding_task *task, const ns_naming *naming)
{
    for (int c = 0; c < task->plan.concepts; c++)
        fprintf(out, "%s %s for %s", c == 0 ? " It takes the proxy" : ",",
                ns_proxy_name(ns_bound_source(&task->plan, naming->best.maps[0].binding, c)).text,
                task->knowledge.vocabulary.names[c]);
    fputs(naming->tied_bindings > 1 ? ", but another binding fits the labels as well." : ".", out);
}

char *ns_naming_text(const ns_grounding_task *task, const ns_naming *naming)
{
    ns_text_builder text;
    FILE *out = ns_text_begin(&text);
    if (naming->best.count == 0)
        fputs("clusters: naming is off, so its search only binds the proxies.", out);
    else
        fprintf(out, "clusters: the best map to values explains %.1f%% of the labels.",
                100 * ns_naming_explained(naming, 0));
    if (naming->tied > 1)
        fprintf(out, " %s%d maps tie, and one is taken at random.",
                naming->tied == NS_KEPT_MAPS ? "At least " : "", naming->tied);
    if (naming->bindings > 1)
        put_binding(out, task, naming);
    if (naming->rare > 0)
        fprintf(out, " It keeps %" PRId64 " of %s.", naming->rare - naming->rare_lost,
                ns_plural(naming->rare, "rare label").text);
    if (!naming->best.exact)
        fputs(" The search passed egp.naming_budget and is not exact.", out);
    return ns_text_end(&text);
}

static void add_binding(ns_json *json, const ns_grounding_task *task, int binding)
{
    ns_json_object(json, "proxies");
    for (int c = 0; c < task->plan.concepts; c++)
        ns_json_text(json, task->knowledge.vocabulary.names[c],
                     ns_proxy_name(ns_bound_source(&task->plan, binding, c)).text);
    ns_json_end_object(json);
}

void ns_naming_fields(ns_json *json, const ns_grounding_task *task, const ns_naming *naming)
{
    ns_json_real(json, "explained", ns_naming_explained(naming, 0));
    if (naming->bindings > 1) {
        add_binding(json, task, naming->best.maps[0].binding);
        ns_json_int(json, "tied_bindings", naming->tied_bindings);
    }
    if (naming->rare > 0) {
        ns_json_int(json, "rare_labels", naming->rare);
        ns_json_int(json, "lost_rare_labels", naming->rare_lost);
    }
    if (naming->best.count == 0)
        return;
    ns_json_real(json, "per_object", naming->per_object);
    ns_json_bool(json, "exact", naming->best.exact);
    ns_json_int(json, "tied", naming->tied);
    ns_json_array(json, "maps");
    for (int place = 0; place < naming->best.count; place++) {
        ns_json_object(json, NULL);
        ns_json_ints(json, "symbols", naming->best.maps[place].symbol_of, naming->clusters);
        if (naming->bindings > 1)
            add_binding(json, task, naming->best.maps[place].binding);
        ns_json_real(json, "explained", ns_naming_explained(naming, place));
        ns_json_end_object(json);
    }
    ns_json_end_array(json);
}
