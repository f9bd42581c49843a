#include "logic/knowledge.h"

#include <string.h>

#include "core/memory.h"
#include "logic/mdd/states.h"
#include "logic/parts/split.h"
#include "logic/program/assemble.h"

#define MAX_CONCEPTS 64
#define MAX_COLUMNS 16
#define MAX_OBJECTS 4096
/* With more edges, a sum is quicker by convolution. */
#define LARGE_SUM 20000
#define FIRST_NOISE 0.1
#define USUAL_SAMPLES 1024
#define TEXT_OF(number) #number
#define TEXT(number) TEXT_OF(number)

const ns_key ns_knowledge_keys[] = {
    {"knowledge.objects", NS_KEY_INT, "2", .low = 1, .high = MAX_OBJECTS,
     .meaning = "The number of objects (pictures or feature vectors) in an example; the most, if "
                "that varies."},
    {"knowledge.fewest_objects", NS_KEY_INT, "0", .high = MAX_OBJECTS,
     .meaning = "The fewest objects in an example. 0: every example has all."},
    {"knowledge.concepts", NS_KEY_NAMED, NULL, .low = 2, .high = 256,
     .meaning = "Each concept, with its number of values or their names: `{ digit = 10; shape = "
                "[\"square\", \"circle\"]; }`."},
    {"knowledge.label", NS_KEY_TEXT, .default_value = NULL,
     .meaning = "The formula that gives an example's label from its objects' concepts, such as "
                "`digit[0] + digit[1]`. `knowledge.file` may give it instead."},
    {"knowledge.file", NS_KEY_PATH, "", .fills = "knowledge.label",
     .meaning = "A file with the formula, or with DIMACS clauses. Its text becomes "
                "`knowledge.label`, so a run's `config.cfg` does not need the file."},
    {"knowledge.extra_labels", NS_KEY_NAMED_TEXT, .default_value = "{}",
     .meaning = "Further label columns, each with its formula. An example that fills one must "
                "satisfy that formula too."},
    {"knowledge.values", NS_KEY_NAMED, "{}", .low = 2, .high = 256,
     .meaning = "The values of label columns, written like those of concepts: `{ label = "
                "[\"even\", \"odd\"]; }`."},
    {"knowledge.allowed", NS_KEY_NAMED_TEXT, .default_value = "{}",
     .meaning = "For a concept, a formula that lists the values that each `position` allows."},
    {"knowledge.label_noise", NS_KEY_REAL, "0", .high = 0.9,
     .meaning = "The share of the labels that are wrong."},
    {"knowledge.learn_label_noise", NS_KEY_BOOL, .default_value = "false",
     .meaning = "Learns the share of wrong labels, starting from `knowledge.label_noise` or else "
                "from 0.1."},
    {"knowledge.inference", NS_KEY_CHOICE, "auto", .choices = NS_INFERENCE_CHOICES,
     .meaning = "How to get a label's probability. `diagram`: exact weighted model counting, after "
                "knowledge compilation. `parts`: from a long sum, or from members that compile one "
                "by one. `sampling`: an estimate. `auto` takes the first that suits. `parts` and "
                "`sampling` build no whole diagram, which saves the seconds of trying."},
    {"knowledge.samples", NS_KEY_INT, TEXT(USUAL_SAMPLES), .low = 16, .high = 1e6,
     .meaning = "Samples for each example and step, where inference is by sampling."},
    {0},
};

static void bound_next_parts(ns_knowledge *knowledge)
{
    const ns_diagram *d = &knowledge->diagram;
    int32_t(*bounds)[2] = ns_arena_take(&knowledge->memory, (size_t)d->nodes * sizeof *bounds);
    bounds[d->nodes - 1][0] = bounds[d->nodes - 1][1] = 0;
    for (int node = d->nodes - 2, layer = d->layers - 1; node >= 0; node--) {
        layer -= node < d->layer_first[layer];
        bounds[node][0] = INT32_MAX;
        bounds[node][1] = INT32_MIN;
        for (int edge = d->edge_first[node]; edge < d->edge_first[node + 1]; edge++) {
            int32_t own[] = {d->edge_value[edge], d->edge_value[edge]};
            const int32_t *next = d->layer_source[layer] < 0 ? own : bounds[d->edge_child[edge]];
            bounds[node][0] = NS_MIN(bounds[node][0], next[0]);
            bounds[node][1] = NS_MAX(bounds[node][1], next[1]);
        }
    }
    knowledge->next_part = bounds;
}

static ns_program assemble(ns_formula *formula, ns_splitting splitting)
{
    ns_checks checks = ns_formula_checks(formula, splitting);
    ns_program program = ns_assemble(&formula->pool, checks.list, checks.count);
    free(checks.list);
    return program;
}

static ns_status compile(ns_knowledge *knowledge, ns_inference_choice choice, double budget,
                         int *column, ns_error *err)
{
    const ns_diagram *d = &knowledge->diagram;
    NS_TRY(ns_diagram_compile(&knowledge->diagram, &knowledge->formula, &knowledge->vocabulary,
                              &budget, &knowledge->memory, column, err));
    *column = 0;
    if (d->layers == 0 && choice == NS_ONLY_DIAGRAM)
        return ns_fail(
            err, NS_BAD_INPUT,
            "too large to compile (the limit is %d edges, or the work of about as many), "
            "and knowledge.inference asks for a diagram",
            NS_MAX_EDGES);
    if (d->layers > 0 && d->edges == 0)
        return ns_fail(err, NS_BAD_INPUT,
                       "no assignment has a label: it divides by zero for every assignment, or "
                       "takes a member that a list lacks");
    if (d->layers > 0)
        bound_next_parts(knowledge);
    return NS_OK;
}

static ns_inference_kind choose_inference(ns_knowledge *knowledge, ns_inference_choice choice)
{
    ns_parts *parts = &knowledge->reasoner.parts;
    const ns_diagram *d = &knowledge->diagram;
    knowledge->is_exact = choice != NS_ONLY_SAMPLING;
    if (choice == NS_ONLY_SAMPLING)
        return NS_BY_SAMPLING;
    if (choice == NS_ONLY_DIAGRAM || (d->layers > 0 && d->edges <= LARGE_SUM))
        return NS_BY_DIAGRAM;
    if (ns_split_as_sum(parts, &knowledge->formula))
        return NS_BY_PARTS;
    if (d->layers > 0)
        return NS_BY_DIAGRAM;
    if (ns_split_into_parts(parts, &knowledge->formula, &knowledge->is_exact))
        return NS_BY_PARTS;
    knowledge->is_exact = false;
    return NS_BY_SAMPLING;
}

/* Given the vocabulary and the formula. */
static ns_status prepare(ns_knowledge *knowledge, ns_inference_choice choice, double budget,
                         int *column, ns_error *err)
{
    ns_formula *f = &knowledge->formula;
    NS_TRY(compile(knowledge, choice, budget, column, err));
    ns_reasoner *reasoner = &knowledge->reasoner;
    reasoner->samples = USUAL_SAMPLES;
    reasoner->variables = (ns_variables){f->slots,
                                         f->label_size,
                                         f->facts,
                                         knowledge->vocabulary.concepts,
                                         knowledge->vocabulary.optional_objects,
                                         f->first[ns_formula_variables(f)],
                                         f->first,
                                         f->log_priors};
    knowledge->unsplit = assemble(f, NS_UNSPLIT);
    knowledge->fractions =
        ns_label_fractions(f, &knowledge->diagram, &knowledge->unsplit, &reasoner->variables);
    reasoner->inference = choose_inference(knowledge, choice);
    if (!ns_can_walk(&knowledge->diagram))
        reasoner->program = assemble(f, knowledge->diagram.layers > 0 ? NS_UNSPLIT : NS_SPLIT_AND);
    if (choice == NS_ONLY_PARTS && reasoner->inference != NS_BY_PARTS)
        return ns_fail(err, NS_BAD_INPUT,
                       "is no sum, and does not split into parts that compile; knowledge.inference "
                       "asks for parts");
    return NS_OK;
}

ns_status ns_knowledge_build(ns_knowledge *knowledge, ns_vocabulary vocabulary,
                             const ns_label_rule *rules, int count, ns_inference_choice choice,
                             int *column, ns_error *err)
{
    *knowledge = (ns_knowledge){.vocabulary = vocabulary, .memory = ns_host_arena()};
    knowledge->vocabulary.allowed = NULL;
    NS_TRY(ns_formula_build(&knowledge->formula, &vocabulary, rules, count, column, err));
    return prepare(knowledge, choice, choice <= NS_ONLY_DIAGRAM ? 1 : 0, column, err);
}

bool ns_knowledge_of_formula(ns_knowledge *knowledge, ns_vocabulary vocabulary, ns_formula formula,
                             double budget)
{
    *knowledge = (ns_knowledge){vocabulary, formula, .memory = ns_host_arena()};
    ns_error ignored;
    return prepare(knowledge, NS_ONLY_DIAGRAM, budget, &(int){0}, &ignored) == NS_OK;
}

ns_status ns_knowledge_compile(ns_knowledge *knowledge, const char *text, ns_vocabulary vocabulary,
                               ns_error *err)
{
    ns_label_rule rule = {text, {.owner = "label"}};
    return ns_knowledge_build(knowledge, vocabulary, &rule, 1, NS_ANY_INFERENCE, &(int){0}, err);
}

static ns_status read_vocabulary(const ns_config *config, ns_vocabulary *vocabulary, ns_error *err)
{
    const ns_int_table *concepts = ns_config_table(config, "knowledge.concepts");
    if (concepts->columns == 0)
        return ns_config_fail(
            config, "knowledge.concepts", err,
            "expected a concept and its number of values, such as { digit = 10; }");
    if (concepts->columns > MAX_CONCEPTS)
        return ns_config_fail(config, "knowledge.concepts", err,
                              "%d concepts are past the limit of %d", concepts->columns,
                              MAX_CONCEPTS);
    int most = (int)ns_config_int(config, "knowledge.objects");
    int fewest = (int)ns_config_int(config, "knowledge.fewest_objects");
    if (fewest > most)
        return ns_config_fail(config, "knowledge.fewest_objects", err,
                              "%d is more than knowledge.objects, which is the most (%d)", fewest,
                              most);
    *vocabulary = (ns_vocabulary){most,
                                  concepts->columns,
                                  concepts->names,
                                  concepts->values,
                                  .optional_objects = fewest ? most - fewest : 0,
                                  .value_names = concepts->texts};
    return NS_OK;
}

static ns_status read_allowed(const ns_config *config, const ns_vocabulary *vocabulary,
                              const char *texts[MAX_CONCEPTS], ns_error *err)
{
    const ns_int_table *allowed = ns_config_table(config, "knowledge.allowed");
    for (int i = 0; i < allowed->columns; i++) {
        ns_suggestion suggestion = {.word = allowed->names[i]};
        int concept = 0;
        while (concept < vocabulary->concepts &&
               strcmp(vocabulary->names[concept], suggestion.word) != 0)
            ns_suggest(&suggestion, vocabulary->names[concept ++]);
        if (concept == vocabulary->concepts)
            return ns_config_fail(config, "knowledge.allowed", err,
                                  "%s is no concept; did you mean %s?", suggestion.word,
                                  suggestion.nearest);
        texts[concept] = allowed->texts[i][0];
    }
    return NS_OK;
}

/* Each column of a manifest needs a name of its own, in any case. */
static bool is_taken(const char *name, const ns_vocabulary *vocabulary, const ns_label_rule *rules,
                     int count)
{
    static const char *const fixed[] = {"example", "image", "row", "x1", "y1", "x2", "y2"};
    bool taken = false;
    for (int i = 0; i < NS_COUNT(fixed); i++)
        taken |= strcasecmp(name, fixed[i]) == 0;
    for (int i = 0; i < vocabulary->concepts; i++)
        taken |= strcasecmp(name, vocabulary->names[i]) == 0;
    for (int i = 0; i < count; i++)
        taken |= strcasecmp(name, rules[i].values.owner) == 0;
    return taken;
}

static ns_status read_rules(const ns_config *config, const ns_vocabulary *vocabulary,
                            ns_label_rule rules[MAX_COLUMNS], int *count, ns_error *err)
{
    const ns_int_table *extra = ns_config_table(config, "knowledge.extra_labels");
    if (extra->columns >= MAX_COLUMNS)
        return ns_config_fail(config, "knowledge.extra_labels", err,
                              "%d labels are past the limit of %d", extra->columns,
                              MAX_COLUMNS - 1);
    rules[0] = (ns_label_rule){ns_config_text(config, "knowledge.label"), {.owner = "label"}};
    *count = 1;
    for (int i = 0; i < extra->columns; i++) {
        if (is_taken(extra->names[i], vocabulary, rules, *count))
            return ns_config_fail(config, "knowledge.extra_labels", err,
                                  "%s is already the name of a concept or column", extra->names[i]);
        rules[(*count)++] = (ns_label_rule){extra->texts[i][0], {.owner = extra->names[i]}};
    }
    const ns_int_table *values = ns_config_table(config, "knowledge.values");
    for (int i = 0; i < values->columns; i++) {
        ns_suggestion suggestion = {.word = values->names[i]};
        int column = 0;
        for (; column < *count && strcmp(rules[column].values.owner, suggestion.word) != 0;
             column++)
            ns_suggest(&suggestion, rules[column].values.owner);
        if (column == *count)
            return ns_config_fail(config, "knowledge.values", err,
                                  "%s is no label column; did you mean %s?", suggestion.word,
                                  suggestion.nearest);
        rules[column].values = (ns_domain){values->names[i], values->values[i], values->texts[i]};
    }
    return NS_OK;
}

ns_status ns_knowledge_from_config(ns_knowledge *knowledge, const ns_config *config, ns_error *err)
{
    *knowledge = (ns_knowledge){0};
    ns_vocabulary vocabulary;
    ns_label_rule rules[MAX_COLUMNS];
    int count, column;
    NS_TRY(read_vocabulary(config, &vocabulary, err));
    NS_TRY(read_rules(config, &vocabulary, rules, &count, err));
    const char *allowed[MAX_CONCEPTS] = {0};
    NS_TRY(read_allowed(config, &vocabulary, allowed, err));
    vocabulary.allowed = allowed;
    ns_inference_choice choice =
        (ns_inference_choice)ns_config_choice(config, "knowledge.inference");
    if (ns_knowledge_build(knowledge, vocabulary, rules, count, choice, &column, err) == NS_OK) {
        knowledge->reasoner.samples = (int)ns_config_int(config, "knowledge.samples");
        knowledge->label_noise = ns_config_real(config, "knowledge.label_noise");
        knowledge->learns_noise = ns_config_bool(config, "knowledge.learn_label_noise");
        if (knowledge->learns_noise && knowledge->label_noise == 0)
            knowledge->label_noise = FIRST_NOISE;
        return NS_OK;
    }
    if (column < 0)
        return ns_config_fail(config, "knowledge.allowed", err, "%s: %s",
                              vocabulary.names[-1 - column], err->message);
    if (column == 0)
        return ns_config_blame(config, "knowledge.label", err);
    return ns_config_fail(config, "knowledge.extra_labels", err, "%s: %s",
                          rules[column].values.owner, err->message);
}

void ns_knowledge_free(ns_knowledge *knowledge)
{
    ns_formula_free(&knowledge->formula);
    ns_program_free(&knowledge->unsplit);
    ns_program_free(&knowledge->reasoner.program);
    ns_parts_free(&knowledge->reasoner.parts);
    free(knowledge->fractions.values);
    knowledge->fractions = (ns_fraction_set){0};
    ns_arena_free(&knowledge->memory);
}

bool ns_knowledge_is_function(const ns_knowledge *knowledge)
{
    return knowledge->vocabulary.optional_objects == 0 && knowledge->formula.column_count == 1 &&
           knowledge->formula.columns[0].form != NS_RELATION_LABEL;
}

void ns_label_blank(const ns_knowledge *knowledge, int objects, int32_t *label)
{
    const ns_formula *formula = &knowledge->formula;
    for (int part = 0; part < formula->label_size; part++) {
        int object = knowledge->vocabulary.objects - (formula->label_size - part);
        const ns_label_part *own = &formula->parts[part];
        label[part] = own->column < 0 ? object < objects : ns_blank_value(own);
    }
}

#define TO_DEVICE(array, count) \
    ((array) =                  \
         (array) ? ns_device_copy(device_memory, array, (size_t)(count) * sizeof *(array)) : NULL)

ns_logic_batch ns_knowledge_to_device(const ns_knowledge *knowledge, ns_arena *device_memory)
{
    ns_logic_batch batch = {knowledge->diagram, .reasoner = knowledge->reasoner};
    ns_diagram *d = &batch.diagram;
    ns_reasoner *r = &batch.reasoner;
    d->slot_first = TO_DEVICE(r->variables.first, ns_variable_count(&r->variables) + 1);
    d->log_priors = TO_DEVICE(r->variables.log_priors, r->variables.values);
    TO_DEVICE(d->layer_source, d->layers);
    TO_DEVICE(d->layer_first, d->layers + 1);
    TO_DEVICE(d->edge_first, d->nodes);
    TO_DEVICE(d->edge_value, d->edges);
    TO_DEVICE(d->edge_child, d->edges);
    TO_DEVICE(r->program.code, r->program.length);
    TO_DEVICE(r->program.checks, r->program.check_count);
    TO_DEVICE(r->parts.list, r->parts.count);
    TO_DEVICE(r->parts.ints, r->parts.int_count);
    return batch;
}
