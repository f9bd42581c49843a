#include "grounding/output/joint_shortcuts.h"

#include <inttypes.h>

#include "core/memory.h"
#include "core/text.h"
#include "logic/labels.h"

#define SHOWN_MAPS 5
#define SHOWN_CHANGES 4
#define SHOWN_ITEMS 8

const char *const ns_remedy_notes[] = {[NS_REMEDY_FEWEST] = "",
                                       [NS_REMEDY_ENOUGH] = " (fewer may do)",
                                       [NS_REMEDY_UNFINISHED] = " (more may be needed)",
                                       [NS_REMEDY_IMPOSSIBLE] = ""};

/* The concepts in which the joint value is, or is not, like `other`; all of them if that is itself.
 * Returns how many. */
static int put_value(FILE *out, const ns_joint_values *set, int32_t number, int32_t other,
                     bool alike, const char *before)
{
    const ns_vocabulary *vocabulary = &set->knowledge->vocabulary;
    const int32_t *values = ns_joint_value(set, number);
    int count = 0;
    for (int c = 0; c < vocabulary->concepts; c++) {
        if ((values[c] == ns_joint_value(set, other)[c]) == alike)
            fprintf(out, "%s%s %s", count++ > 0 ? ", " : before, vocabulary->names[c],
                    ns_value_name(vocabulary, c, values[c]).text);
    }
    return count;
}

static void print_map(FILE *out, const ns_joint_problem *p, const int32_t *map, bool verified)
{
    int changes = 0;
    for (int32_t source = 0; source < p->sources; source++) {
        if (map[source] == source || changes++ >= SHOWN_CHANGES)
            continue;
        put_value(out, &p->values, source, map[source], false,
                  changes == 1 ? "  read " : ";\n    and ");
        put_value(out, &p->values, map[source], source, false, " as ");
        fputs(put_value(out, &p->values, source, map[source], true, " (in an object with ") ? ")"
                                                                                            : "",
              out);
    }
    if (changes > SHOWN_CHANGES)
        fprintf(out, ";\n    and %s", ns_plural(changes - SHOWN_CHANGES, "more change").text);
    fputs(verified ? "\n" : "\n    (this keeps a sample of the worlds, and is not counted)\n", out);
}

static void print_limits(FILE *out, const ns_joint_audit *audit)
{
    const ns_joint_problem *p = &audit->problem;
    double all = ns_joint_value_count(&p->values.knowledge->vocabulary);
    if (!p->all_values)
        fprintf(out, "Not checked: an object has %.3g joint values, and only %d were tried.\n", all,
                p->values.known.count);
    if (!audit->found.finished)
        fputs("Not checked: the maps past egp.naming_budget.\n", out);
    if (audit->found.unverified > 0)
        fprintf(out, "Not checked on all worlds: %s, which a sample of them allows.\n",
                ns_plural(audit->found.unverified, "more map").text);
    if (p->all_values && audit->found.finished && audit->found.unverified == 0 && p->sources < all)
        fputs("Not checked: the joint values that a sample of the worlds does not show.\n", out);
}

static void print_example(FILE *out, const ns_joint_problem *p, const int32_t *row)
{
    const ns_knowledge *knowledge = p->values.knowledge;
    int objects = knowledge->vocabulary.objects;
    for (int object = 0; object < objects && row[object] != NS_PADDING; object++)
        put_value(out, &p->values, row[object], row[object], true, object == 0 ? "    " : "; ");
    for (int column = 0; column < ns_label_columns(knowledge); column++) {
        char *label = ns_label_text(knowledge, row + objects, column);
        fprintf(out, "%s %s %s", column == 0 ? " with" : " and",
                ns_label_column_name(knowledge, column), label);
        free(label);
    }
    fputc('\n', out);
}

static void print_rest(FILE *out, int count)
{
    if (count > SHOWN_ITEMS)
        fprintf(out, "    %d not shown\n", count - SHOWN_ITEMS);
}

static void print_remedies(FILE *out, const ns_joint_audit *audit)
{
    const ns_joint_problem *p = &audit->problem;
    fprintf(out, "\nThis removes them:\n  labels for all concepts of %s%s, with\n",
            ns_plural(audit->labels.count, "picture").text, ns_remedy_notes[audit->labels.kind]);
    for (int i = 0; i < NS_MIN(audit->labels.count, SHOWN_ITEMS); i++) {
        put_value(out, &p->values, audit->labels.items[i], audit->labels.items[i], true, "    ");
        fputc('\n', out);
    }
    print_rest(out, audit->labels.count);
    if (audit->examples.count > 0)
        fprintf(out, "  or %s%s:\n", ns_plural(audit->examples.count, "more example").text,
                ns_remedy_notes[audit->examples.kind]);
    for (int64_t i = 0; i < NS_MIN(audit->examples.count, SHOWN_ITEMS); i++)
        print_example(out, p, audit->examples.items + i * ns_joint_row_size(p));
    print_rest(out, audit->examples.count);
    if (audit->examples.kind == NS_REMEDY_IMPOSSIBLE)
        fputs("  No further examples would: a shortcut keeps the label of every world.\n", out);
    fputs("  A further label column that tells these concepts apart (knowledge.extra_labels) helps "
          "too.\n",
          out);
}

void ns_print_joint_audit(FILE *out, const ns_joint_audit *audit)
{
    const ns_joint_problem *p = &audit->problem;
    fprintf(out, "\nMaps over an object's joint values, which may mix its concepts: %s",
            audit->found.exact ? "" : "at least ");
    fprintf(out, audit->found.count < 1e15L ? "%.0Lf\n" : "%.3Lg\n", audit->found.count);
    if (!audit->found.exact)
        print_limits(out, audit);
    if (audit->listed == 0)
        return;
    fputs("\nShortcuts that mix concepts:\n", out);
    for (int64_t i = 0; i < NS_MIN(audit->listed, SHOWN_MAPS); i++)
        print_map(out, p, audit->maps + i * p->sources, audit->verified[i]);
    print_remedies(out, audit);
}

static void add_value(ns_json *json, const char *key, const ns_joint_problem *p, int32_t number)
{
    ns_json_ints(json, key, ns_joint_value(&p->values, number),
                 p->values.knowledge->vocabulary.concepts);
}

static void add_example(ns_json *json, const ns_joint_problem *p, const int32_t *row)
{
    const ns_knowledge *knowledge = p->values.knowledge;
    char *label = ns_label_text(knowledge, row + knowledge->vocabulary.objects, 0);
    ns_json_object(json, NULL);
    ns_json_array(json, "objects");
    for (int object = 0; object < knowledge->vocabulary.objects && row[object] != NS_PADDING;
         object++)
        add_value(json, NULL, p, row[object]);
    ns_json_end_array(json);
    ns_json_text(json, "label", label);
    ns_json_end_object(json);
    free(label);
}

static void add_remedy(ns_json *json, const ns_joint_audit *audit, bool examples)
{
    const ns_remedy *remedy = examples ? &audit->examples : &audit->labels;
    ns_json_object(json, examples ? "examples" : "concept_labels");
    ns_json_text(json, "kind", ns_remedy_names[remedy->kind]);
    ns_json_int(json, "count", remedy->count);
    ns_json_array(json, "items");
    for (int64_t i = 0; i < remedy->count; i++) {
        if (examples)
            add_example(json, &audit->problem,
                        remedy->items + i * ns_joint_row_size(&audit->problem));
        else
            add_value(json, NULL, &audit->problem, remedy->items[i]);
    }
    ns_json_end_array(json);
    ns_json_end_object(json);
}

void ns_joint_audit_json(ns_json *json, const ns_joint_audit *audit)
{
    const ns_joint_problem *p = &audit->problem;
    ns_json_object(json, "joint");
    ns_json_whole(json, "consistent", audit->found.count);
    ns_json_bool(json, "exact", audit->found.exact);
    ns_json_array(json, "shortcuts");
    for (int64_t i = 0; i < audit->listed; i++) {
        const int32_t *map = audit->maps + i * p->sources;
        ns_json_object(json, NULL);
        ns_json_bool(json, "verified", audit->verified[i]);
        ns_json_array(json, "reads");
        for (int32_t source = 0; source < p->sources; source++) {
            if (map[source] == source)
                continue;
            ns_json_object(json, NULL);
            add_value(json, "values", p, source);
            add_value(json, "as", p, map[source]);
            ns_json_end_object(json);
        }
        ns_json_end_array(json);
        ns_json_end_object(json);
    }
    ns_json_end_array(json);
    if (audit->listed > 0) {
        ns_json_object(json, "remedies");
        add_remedy(json, audit, false);
        add_remedy(json, audit, true);
        ns_json_end_object(json);
    }
    ns_json_end_object(json);
}
