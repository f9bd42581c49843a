#include "logic/vocabulary.h"

#include <ctype.h>
#include <locale.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>
#include <wchar.h>

#include "core/memory.h"

#define DIGITS "0123456789"
#define LONGEST_NAME 128

int ns_domain_find(const ns_domain *domain, const char *name)
{
    for (int value = 0; domain->names && value < domain->size; value++) {
        if (strcmp(domain->names[value], name) == 0)
            return value;
    }
    return -1;
}

ns_status ns_check_unrounded(const char *owner, const char *text, ns_error *err)
{
    const char *at = text + (*text == '-');
    size_t whole = strspn(at, DIGITS);
    at += whole + (at[whole] == '.' || at[whole] == ',');
    size_t fraction = strspn(at, DIGITS);
    char *end;
    if (whole > 0 && tolower((unsigned char)at[fraction]) == 'e' &&
        strtol(at + fraction + 1, &end, 10) > (long)fraction && !*end)
        return ns_fail(err, NS_BAD_INPUT,
                       "%s is \"%.80s\", a long number that a spreadsheet has rounded; format the "
                       "column as text and enter the numbers again",
                       owner, text);
    return NS_OK;
}

/* 3, 3.0, 3,0 or 3.000e+00; TRUE is 1. In 3,000 the comma may group thousands, so that is none. */
static bool read_number(const char *text, double *number)
{
    *number = strcasecmp(text, "true") == 0;
    if (*number == 1 || strcasecmp(text, "false") == 0)
        return true;
    char *end;
    *number = strtod(text, &end);
    size_t zeros = *end == ',' ? strspn(end + 1, "0") : 0;
    return end > text && !end[zeros > 0 && zeros != 3 ? zeros + 1 : 0] &&
           !text[strspn(text, DIGITS "+-.,eE")];
}

static bool same_but_for_case(const char *a, const char *b)
{
    static _Thread_local locale_t utf8;
    const char *c = a;
    while (*c && isascii(*c))
        c++;
    if (!*c)
        return strcasecmp(a, b) == 0;
    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    locale_t previous = uselocale(utf8);
    wchar_t wide[2][LONGEST_NAME];
    bool same = mbstowcs(wide[0], a, LONGEST_NAME) < LONGEST_NAME &&
                mbstowcs(wide[1], b, LONGEST_NAME) < LONGEST_NAME &&
                wcscasecmp(wide[0], wide[1]) == 0;
    uselocale(previous);
    return same;
}

/* Leaves *value at −1 if no name is like the text. `number` is the text's, or NULL. */
static ns_status match_loosely(const ns_domain *domain, const char *text, const double *number,
                               int32_t *value, bool *has_numerals, ns_error *err)
{
    for (int v = 0; v < domain->size; v++) {
        const char *name = domain->names[v];
        double own;
        bool is_numeral = number && read_number(name, &own);
        *has_numerals |= is_numeral;
        if (!(is_numeral && own == *number) && !same_but_for_case(text, name))
            continue;
        if (*value >= 0)
            return ns_fail(err, NS_BAD_INPUT, "%s is \"%.80s\", which could be \"%s\" or \"%s\"",
                           domain->owner, text, domain->names[*value], name);
        *value = v;
    }
    return NS_OK;
}

ns_status ns_domain_read(const ns_domain *domain, const char *text, int32_t *value, ns_error *err)
{
    if ((*value = ns_domain_find(domain, text)) >= 0)
        return NS_OK;
    /* nesy's own CSV files keep a name such as + from being run as a formula in this way. */
    if (*text == '\'' && (*value = ns_domain_find(domain, text + 1)) >= 0)
        return NS_OK;
    NS_TRY(ns_check_unrounded(domain->owner, text, err));
    double number;
    bool is_number = read_number(text, &number), has_numerals = false;
    if (domain->names)
        NS_TRY(match_loosely(domain, text, is_number ? &number : NULL, value, &has_numerals, err));
    if (*value >= 0)
        return NS_OK;
    /* Among the names "1", "2" and "3", a 0 is a mistake, not the first of them. */
    bool is_whole = is_number && !has_numerals && number == floor(number);
    if (is_whole &&
        (domain->size ? number >= 0 && number < domain->size : fabs(number) <= INT32_MAX)) {
        *value = (int32_t)number;
        return NS_OK;
    }
    ns_suggestion suggestion = {.word = text};
    for (int v = 0; domain->names && v < domain->size; v++)
        ns_suggest(&suggestion, domain->names[v]);
    if (domain->names)
        return ns_fail(err, NS_BAD_INPUT,
                       "%s is \"%.80s\", which is none of its %d names; did you mean \"%s\"?",
                       domain->owner, text, domain->size, suggestion.nearest);
    if (domain->size)
        return ns_fail(err, NS_BAD_INPUT, "%s is \"%.80s\"; expected 0 to %d", domain->owner, text,
                       domain->size - 1);
    return ns_fail(err, NS_BAD_INPUT, "%s is \"%.80s\"%s", domain->owner, text,
                   is_whole ? ", which needs more than 32 bits; let the formula give digits(...)"
                            : "; expected a whole number");
}

ns_short_text ns_domain_name(const ns_domain *domain, int32_t value)
{
    ns_short_text out;
    if (domain->names && value >= 0 && value < domain->size)
        snprintf(out.text, sizeof out.text, "%s", domain->names[value]);
    else
        snprintf(out.text, sizeof out.text, "%d", value);
    return out;
}

ns_status ns_value_read(const ns_vocabulary *vocabulary, int concept, const char *text,
                        int32_t *value, ns_error *err)
{
    ns_domain domain = ns_concept_domain(vocabulary, concept);
    return ns_domain_read(&domain, text, value, err);
}

ns_short_text ns_value_name(const ns_vocabulary *vocabulary, int concept, int32_t value)
{
    ns_domain domain = ns_concept_domain(vocabulary, concept);
    return ns_domain_name(&domain, value);
}
