#include "report/criterion.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "core/memory.h"
#include "core/text.h"

static char *trimmed(const char *begin, const char *end)
{
    while (begin < end && *begin == ' ')
        begin++;
    while (begin < end && end[-1] == ' ')
        end--;
    return ns_format("%.*s", (int)(end - begin), begin);
}

static ns_status parse_condition(ns_condition *condition, const char *text, const char *end,
                                 ns_error *err)
{
    static const char *const relations[] = {">=", "<=", "!=", ">", "<", "="};
    const char *sign = text + strcspn(text, "<>=!,"), *value = sign + strspn(sign, "<>=!");
    *condition = (ns_condition){trimmed(text, sign), trimmed(value, end), NULL, NAN};
    sign += strncmp(sign, "==", 2) == 0;
    for (int i = 0; i < NS_COUNT(relations); i++) {
        if (strncmp(sign, relations[i], (size_t)(value - sign)) == 0 &&
            strlen(relations[i]) == (size_t)(value - sign))
            condition->relation = relations[i];
    }
    if (!condition->relation || !*condition->metric || !*condition->value)
        return ns_fail(err, NS_BAD_INPUT,
                       "--success: \"%.*s\" is no condition; write one like 'test.acc_z>=0.9', "
                       "with the quotes",
                       (int)NS_MIN(end - text, 200), text);
    char *rest;
    double number = strtod(condition->value, &rest);
    if (!*rest && isfinite(number))
        condition->number = number;
    else if (strchr("<>", *condition->relation) || isdigit((unsigned char)*condition->value))
        return ns_fail(err, NS_BAD_INPUT, "--success: %.200s is not a number like 0.9",
                       condition->value);
    return NS_OK;
}

ns_status ns_criterion_parse(ns_criterion *criterion, const char *text, ns_error *err)
{
    *criterion = (ns_criterion){0};
    if (strcmp(text, "finished") == 0)
        return NS_OK;
    for (const char *end;; text = end + 1) {
        end = strchrnul(text, ',');
        NS_GROW(criterion->conditions, criterion->count);
        NS_TRY(parse_condition(&criterion->conditions[criterion->count++], text, end, err));
        if (!*end)
            return NS_OK;
    }
}

void ns_criterion_free(ns_criterion *criterion)
{
    for (int i = 0; i < criterion->count; i++) {
        free(criterion->conditions[i].metric);
        free(criterion->conditions[i].value);
    }
    free(criterion->conditions);
    *criterion = (ns_criterion){0};
}

static bool holds(const ns_condition *condition, const ns_field *field)
{
    bool equal = isnan(condition->number) ? strcmp(field->text, condition->value) == 0
                                          : field->number == condition->number;
    const char *relation = condition->relation;
    if (*relation == '!')
        return !equal;
    return (equal && strchr(relation, '=')) ||
           (*relation == '<' && field->number < condition->number) ||
           (*relation == '>' && field->number > condition->number);
}

/* Whether the accuracy SPLIT.acc_y or SPLIT.acc_z* passes a constant answer's by two standard
 * errors. True for other metrics, and where the condition, if any, asks more than that answer
 * gives.
 */
static bool beats_constant(const ns_record *run, const char *metric, const ns_condition *condition)
{
    const char *name = strstr(metric, ".acc_");
    if (!name)
        return true;
    int split = (int)(name - metric);
    char *keys[] = {ns_format("%.*s.constant_%.5s", split, metric, name + 1),
                    ns_format("%.*s.examples", split, metric)};
    const ns_field *constant = ns_field_find(&run->metrics, keys[0]);
    double examples = ns_field_number(&run->metrics, keys[1]);
    free(keys[0]);
    free(keys[1]);
    if (!constant || !constant->text ||
        (condition && (*condition->relation != '>' || !holds(condition, constant))))
        return true;
    double share = constant->number;
    return ns_field_number(&run->metrics, metric) >
           share + 2 * sqrt(share * (1 - share) / examples);
}

bool ns_criterion_met(const ns_criterion *criterion, const ns_record *run)
{
    bool met = run->state == NS_RECORD_FINISHED, measured = false;
    for (int i = 0; i < criterion->count; i++) {
        const ns_condition *condition = &criterion->conditions[i];
        const ns_field *field = ns_field_find(&run->metrics, condition->metric);
        measured |= field && field->text;
        met &= field && field->text
                   ? holds(condition, field) && beats_constant(run, condition->metric, condition)
                   : criterion->where_measured;
    }
    if (criterion->otherwise && !measured)
        met &= beats_constant(run, criterion->otherwise, NULL);
    return met;
}

char *ns_criterion_text(const ns_criterion *criterion)
{
    ns_text_builder text;
    fputs("finished", ns_text_begin(&text));
    for (int i = 0; i < criterion->count; i++) {
        const ns_condition *condition = &criterion->conditions[i];
        fprintf(text.stream, " %s %s %s %s%s", i ? "and" : "with", condition->metric,
                condition->relation, condition->value,
                criterion->where_measured ? " (where that is measured)" : "");
    }
    if (criterion->otherwise)
        fputs(", better than a constant answer", text.stream);
    return ns_text_end(&text);
}
