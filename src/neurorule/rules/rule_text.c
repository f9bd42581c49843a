#include "neurorule/rules/rule_text.h"

#include <ctype.h>
#include <float.h>
#include <math.h>
#include <string.h>

#include "core/memory.h"
#include "core/printable.h"
#include "core/text.h"

#define ALIGNED_WIDTH 72 /* a longer rule pushes its comment aside */

static ns_literal literal_of(ns_rule_condition c, int object)
{
    int first = c.inverse ? object : 0, second = c.inverse ? 0 : object;
    if (c.kind == NS_IS_OF_CLASS)
        return (ns_literal){1, c.name, {first}, true, .negated = c.negated};
    return (ns_literal){2,
                        c.name,
                        {c.kind == NS_OTHER_SUBJECT ? NS_OTHER_ENTITY : first,
                         c.kind == NS_OTHER_OBJECT ? NS_OTHER_ENTITY : second},
                        true,
                        c.negated,
                        {c.kind == NS_BEST_SUBJECT, c.kind == NS_BEST_OBJECT}};
}

int ns_rule_literals(const ns_rule *rule, int predicates, int classes,
                     ns_literal literals[NS_RULE_LITERALS])
{
    int count = 0, atoms = ns_rule_atoms(rule->shape);
    bool is_pair = rule->shape == NS_PAIR_RULE;
    if (rule->guards[0] != classes)
        literals[count++] = (ns_literal){1, rule->guards[0], .variables = {0}};
    for (int slot = 0; slot < atoms; slot++) {
        int atom = rule->atoms[slot], from = is_pair ? 0 : slot, to = from + 1;
        if (atom < predicates)
            literals[count++] = (ns_literal){2, atom, .variables = {from, to}};
        else if (atom < 2 * predicates)
            literals[count++] = (ns_literal){2, atom - predicates, .variables = {to, from}};
        if ((!is_pair || slot == atoms - 1) && rule->guards[to] != classes)
            literals[count++] = (ns_literal){1, rule->guards[to], .variables = {to}};
    }
    for (int slot = 0; slot < NS_RULE_CONDITIONS && rule->conditions[slot] != 0; slot++)
        literals[count++] =
            literal_of(ns_condition_of(rule->conditions[slot]), ns_rule_guards(rule->shape) - 1);
    return count;
}

const char *ns_variable_name(ns_rule_shape shape, int variable)
{
    static const char *const before_object[NS_RULE_ATOMS] = {"x", "z", "w", "v"};
    if (variable == NS_OTHER_ENTITY)
        return "_";
    return variable == ns_rule_guards(shape) - 1 ? "y" : before_object[variable];
}

char *ns_name_text(const char *name)
{
    bool plain = isalpha((unsigned char)*name);
    for (const char *c = name; *c; c++)
        plain &= isalnum((unsigned char)*c) || *c == '_';
    if (plain)
        return ns_format("%s", name);
    ns_text_builder builder;
    FILE *out = ns_text_begin(&builder);
    fputc('"', out);
    for (const char *c = name; *c; c++)
        fprintf(out, "%s%c", *c == '"' || *c == '\\' ? "\\" : "", *c);
    fputc('"', out);
    char *quoted = ns_text_end(&builder), *text = ns_printable(quoted);
    free(quoted);
    return text;
}

static void put_literal(FILE *out, ns_literal literal, ns_rule_shape shape,
                        const ns_scene_vocabulary *vocabulary)
{
    const ns_names *names = literal.arity == 1 ? &vocabulary->classes : &vocabulary->predicates;
    char *name = ns_name_text(names->names[literal.name]);
    fprintf(out, "%s%s(", literal.negated ? "not " : "", name);
    for (int i = 0; i < literal.arity; i++)
        fprintf(out, "%s%s%s", i > 0 ? ", " : "", literal.best[i] ? "best " : "",
                ns_variable_name(shape, literal.variables[i]));
    fputc(')', out);
    free(name);
}

char *ns_rule_text(const ns_rule *rule, const ns_scene_vocabulary *vocabulary)
{
    ns_literal head = {2, rule->head, .variables = {0, ns_rule_guards(rule->shape) - 1}},
               body[NS_RULE_LITERALS];
    int count =
        ns_rule_literals(rule, vocabulary->predicates.count, vocabulary->classes.count, body);
    ns_text_builder builder;
    FILE *out = ns_text_begin(&builder);
    put_literal(out, head, rule->shape, vocabulary);
    fputs(count > 0 ? " <- " : " <- true", out);
    for (int i = 0; i < count; i++) {
        fputs(i > 0 ? ", " : "", out);
        put_literal(out, body[i], rule->shape, vocabulary);
    }
    return ns_text_end(&builder);
}

static float rank_of(float cost)
{
    return isnan(cost) ? -INFINITY : cost;
}

static int by_cost(const void *left, const void *right, void *context)
{
    const ns_rule_base *rule_base = context;
    int a = *(const int *)left, b = *(const int *)right;
    float strength_a = fabsf(rule_base->weights[a]), strength_b = fabsf(rule_base->weights[b]);
    float cost_a = rank_of(rule_base->costs[a]), cost_b = rank_of(rule_base->costs[b]);
    if (cost_a != cost_b)
        return cost_a > cost_b ? -1 : 1;
    if (rule_base->rules[a].head != rule_base->rules[b].head)
        return rule_base->rules[a].head - rule_base->rules[b].head;
    return strength_a == strength_b ? a - b : strength_a > strength_b ? -1 : 1;
}

int *ns_rule_order(const ns_rule_base *rule_base)
{
    int *order = NS_NEW(int, rule_base->count);
    for (int r = 0; r < rule_base->count; r++)
        order[r] = r;
    qsort_r(order, (size_t)rule_base->count, sizeof *order, by_cost, (void *)rule_base);
    return order;
}

/* The shortest decimal that reads back as the same float, behind a column for the sign. */
static ns_short_text weight_text(float weight)
{
    ns_short_text out;
    for (int digits = FLT_DIG; digits <= FLT_DECIMAL_DIG; digits++) {
        snprintf(out.text, sizeof out.text, "% .*g", digits, weight);
        if (strtof(out.text, NULL) == weight)
            break;
    }
    return out;
}

static void print_figures(FILE *out, const ns_rule_base *rule_base, int r)
{
    fprintf(out, "  # support %.1f", rule_base->support[r]);
    if (!isnan(rule_base->precision[r]))
        fprintf(out, ", precision %.2f", rule_base->precision[r]);
    if (!isnan(rule_base->costs[r]))
        fprintf(out, ", cost %.1f", rule_base->costs[r]);
    if (rule_base->defined && rule_base->defined[rule_base->rules[r].head])
        fputs("; a definition", out);
    fputc('\n', out);
}

static void print_gains(FILE *out, const ns_rule_base *rule_base,
                        const ns_scene_vocabulary *vocabulary)
{
    bool *is_head = NS_NEW(bool, rule_base->predicates);
    for (int r = 0; r < rule_base->count; r++)
        is_head[rule_base->rules[r].head] = true;
    for (int p = 0; p < rule_base->predicates; p++) {
        if (!is_head[p] || rule_base->rule_gains[p] == 1 ||
            (rule_base->defined && rule_base->defined[p]))
            continue;
        char *name = ns_name_text(vocabulary->predicates.names[p]);
        fprintf(out, "# %s: gain %.3g\n", name, rule_base->rule_gains[p]);
        free(name);
    }
    free(is_head);
}

void ns_print_rules(FILE *out, const ns_rule_base *rule_base, const ns_scene_vocabulary *vocabulary)
{
    fprintf(
        out,
        "# %s, each as: weight  head <- body. A true body adds its weight to the head's logit,\n"
        "# times any gain below. _ is any entity but x and y. Support, precision and cost are of "
        "the\n"
        "# validation scenes, whose loss would rise by the cost without that rule.\n"
        "# Edit this text, and give it to eval, predict, explain or train as rules.file.\n",
        ns_plural(rule_base->count, "rule").text);
    for (const char *line = rule_base->advice; line && *line; line += strcspn(line, "\n") + 1)
        fprintf(out, "# %.*s\n", (int)strcspn(line, "\n"), line);
    print_gains(out, rule_base, vocabulary);
    char **texts = NS_NEW(char *, rule_base->count);
    int weight_width = 0, text_width = 0, *order = ns_rule_order(rule_base);
    for (int r = 0; r < rule_base->count; r++) {
        texts[r] = ns_rule_text(&rule_base->rules[r], vocabulary);
        text_width = NS_MAX(text_width, NS_MIN(ns_text_width(texts[r]), ALIGNED_WIDTH));
        weight_width = NS_MAX(weight_width, (int)strlen(weight_text(rule_base->weights[r]).text));
    }
    for (int i = 0; i < rule_base->count; i++) {
        int r = order[i];
        fprintf(out, "%-*s  %s%*s", weight_width, weight_text(rule_base->weights[r]).text, texts[r],
                NS_MAX(text_width - ns_text_width(texts[r]), 0), "");
        print_figures(out, rule_base, r);
        free(texts[r]);
    }
    free(texts);
    free(order);
}
