#include "neurorule/rules/rule_text.h"

#include <ctype.h>
#include <float.h>
#include <math.h>
#include <string.h>

#include "core/memory.h"
#include "core/printable.h"
#include "core/text.h"

int ns_rule_literals(const ns_rule *rule, int predicates, int classes,
                     ns_literal literals[NS_RULE_LITERALS])
{
    int count = 0, atoms = ns_rule_atoms(rule->shape);
    bool is_pair = rule->shape == NS_PAIR_RULE;
    if (rule->guards[0] != classes)
        literals[count++] = (ns_literal){1, rule->guards[0], {0}};
    for (int slot = 0; slot < atoms; slot++) {
        int atom = rule->atoms[slot], from = is_pair ? 0 : slot, to = from + 1;
        if (atom < predicates)
            literals[count++] = (ns_literal){2, atom, {from, to}};
        else if (atom < 2 * predicates)
            literals[count++] = (ns_literal){2, atom - predicates, {to, from}};
        if ((!is_pair || slot == atoms - 1) && rule->guards[to] != classes)
            literals[count++] = (ns_literal){1, rule->guards[to], {to}};
    }
    return count;
}

const char *ns_variable_name(ns_rule_shape shape, int variable)
{
    static const char *const before_object[NS_RULE_ATOMS] = {"x", "z", "w", "v"};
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
    fprintf(out, "%s(%s", name, ns_variable_name(shape, literal.variables[0]));
    if (literal.arity == 2)
        fprintf(out, ", %s", ns_variable_name(shape, literal.variables[1]));
    fputc(')', out);
    free(name);
}

char *ns_rule_text(const ns_rule *rule, const ns_scene_vocabulary *vocabulary)
{
    ns_literal head = {2, rule->head, {0, ns_rule_guards(rule->shape) - 1}}, body[NS_RULE_LITERALS];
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

static int by_head_and_strength(const void *left, const void *right, void *context)
{
    const ns_rule_base *rule_base = context;
    int a = *(const int *)left, b = *(const int *)right;
    float strength_a = fabsf(rule_base->weights[a]), strength_b = fabsf(rule_base->weights[b]);
    if (rule_base->rules[a].head != rule_base->rules[b].head)
        return rule_base->rules[a].head - rule_base->rules[b].head;
    return strength_a == strength_b ? a - b : strength_a > strength_b ? -1 : 1;
}

int *ns_rule_order(const ns_rule_base *rule_base)
{
    int *order = NS_NEW(int, rule_base->count);
    for (int r = 0; r < rule_base->count; r++)
        order[r] = r;
    qsort_r(order, (size_t)rule_base->count, sizeof *order, by_head_and_strength,
            (void *)rule_base);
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

static void print_group(FILE *out, const ns_rule_base *rule_base, const int *rules, int count,
                        const ns_scene_vocabulary *vocabulary)
{
    char **texts = NS_NEW(char *, count);
    int weight_width = 0, text_width = 0;
    for (int i = 0; i < count; i++) {
        texts[i] = ns_rule_text(&rule_base->rules[rules[i]], vocabulary);
        text_width = NS_MAX(text_width, ns_text_width(texts[i]));
        weight_width =
            NS_MAX(weight_width, (int)strlen(weight_text(rule_base->weights[rules[i]]).text));
    }
    int head = rule_base->rules[*rules].head;
    char *name = ns_name_text(vocabulary->predicates.names[head]);
    fprintf(out, "\n# %s: gain %.3g\n", name, rule_base->rule_gains[head]);
    free(name);
    for (int i = 0; i < count; i++) {
        int r = rules[i];
        fprintf(out, "%-*s  %s%*s  # support %.1f", weight_width,
                weight_text(rule_base->weights[r]).text, texts[i],
                text_width - ns_text_width(texts[i]), "", rule_base->support[r]);
        if (!isnan(rule_base->precision[r]))
            fprintf(out, ", precision %.2f", rule_base->precision[r]);
        fputc('\n', out);
        free(texts[i]);
    }
    free(texts);
}

void ns_print_rules(FILE *out, const ns_rule_base *rule_base, const ns_scene_vocabulary *vocabulary)
{
    fprintf(out,
            "# %s, each as: weight  head <- body. A true body adds weight times gain to the\n"
            "# head's logit. Support and precision are of the validation scenes.\n"
            "# Edit this text, and train with it through the key rules.file.\n",
            ns_plural(rule_base->count, "rule").text);
    int *order = ns_rule_order(rule_base);
    for (int first = 0, end = 0; first < rule_base->count; first = end) {
        while (end < rule_base->count &&
               rule_base->rules[order[end]].head == rule_base->rules[order[first]].head)
            end++;
        print_group(out, rule_base, order + first, end - first, vocabulary);
    }
    free(order);
}
