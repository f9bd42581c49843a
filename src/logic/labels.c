#include "logic/labels.h"

#include "core/memory.h"

int ns_label_columns(const ns_knowledge *knowledge NS_UNUSED)
{
    return 1;
}

const char *ns_label_column_name(const ns_knowledge *knowledge NS_UNUSED, int column NS_UNUSED)
{
    return "label";
}

ns_status ns_label_read(const ns_knowledge *knowledge, int objects NS_UNUSED,
                        const char *const *texts, int32_t *label, int *column, ns_error *err)
{
    char *end;
    double number = strtod(texts[ *column = 0], &end);
    if (end == texts[0] || *end || !(fabs(number) < 2e9) || number != (int32_t)number ||
        knowledge->diagram.label_size != 1)
        return ns_fail(err, NS_BAD_INPUT, "the label is \"%.80s\"; expected a whole number",
                       texts[0]);
    *label = (int32_t)number;
    return NS_OK;
}

char *ns_label_text(const ns_knowledge *knowledge NS_UNUSED, const int32_t *label,
                    int column NS_UNUSED)
{
    return ns_format("%d", *label);
}

static int32_t *likeliest(const ns_diagram *d, const float *log_q)
{
    int32_t *z = NS_NEW(int32_t, d->slots);
    for (int slot = 0; slot < d->slots; slot++)
        z[slot] =
            ns_argmax(log_q + d->slot_first[slot], d->slot_first[slot + 1] - d->slot_first[slot]);
    return z;
}

bool ns_label_predict(const ns_knowledge *knowledge, const float *log_q, int32_t *label)
{
    int32_t *z = likeliest(&knowledge->diagram, log_q);
    bool found = ns_knowledge_label(knowledge, z, label);
    free(z);
    return found;
}

void ns_label_blank(const ns_knowledge *knowledge, int objects NS_UNUSED, int32_t *label)
{
    memset(label, 0, (size_t)knowledge->diagram.label_size * sizeof *label);
}

bool ns_label_is_predicted(const ns_knowledge *knowledge, const float *log_q, const int32_t *label)
{
    int32_t *z = likeliest(&knowledge->diagram, log_q);
    bool holds = ns_diagram_holds(&knowledge->diagram, z, label);
    free(z);
    return holds;
}

int ns_label_objects(const ns_knowledge *knowledge, const int32_t *label NS_UNUSED)
{
    return knowledge->vocabulary.objects;
}
