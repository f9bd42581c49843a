#include <fnmatch.h>
#include <math.h>

#include "cli/command.h"
#include "cli/key_catalog.h"
#include "core/memory.h"
#include "core/text.h"
#include "io/json.h"

#define INDENT "    "
#define LINE_WIDTH 80

static const struct {
    const char *name, *words;
    bool has_range;
} types[] = {
    [NS_KEY_INT] = {"integer", "integer", true},
    [NS_KEY_REAL] = {"real", "number", true},
    [NS_KEY_BOOL] = {"boolean", "true or false", false},
    [NS_KEY_TEXT] = {"text", "text", false},
    [NS_KEY_PATH] = {"path", "path", false},
    [NS_KEY_CHOICE] = {"choice", "", false},
    [NS_KEY_LIST] = {"list", "list of integers", true},
    [NS_KEY_TABLE] = {"table", "list of lists of integers", true},
    [NS_KEY_NAMED] = {"sizes", "group of counts or lists of names", true},
    [NS_KEY_NAMED_TEXT] = {"texts", "group of texts", false},
};

/* 1e6 for a million and larger powers of ten. */
static ns_short_text bound_text(double bound)
{
    ns_short_text text = ns_real_text(bound);
    int exponent = bound >= 1e6 ? (int)lround(log10(bound)) : 0;
    if (exponent > 0 && fabs(pow(10, exponent) / bound - 1) < 1e-12)
        snprintf(text.text, sizeof text.text, "1e%d", exponent);
    return text;
}

/* `quote` goes around each value, here and below. */
static void put_type(FILE *out, const ns_key *key, const char *quote)
{
    fputs(types[key->type].words, out);
    if (types[key->type].has_range)
        fprintf(out, ", %s to %s", bound_text(key->low).text, bound_text(key->high).text);
    for (const char *at = key->choices; at && *at; at += strspn(at, ", ")) {
        int length = (int)strcspn(at, ",");
        const char *separator = at == key->choices ? "" : at[length] ? ", " : " or ";
        fprintf(out, "%s%s%.*s%s", separator, quote, length, at, quote);
        at += length;
    }
}

static bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static void put_default(FILE *out, const ns_key_entry *e, const char *quote)
{
    bool by_family = e->value[NS_GROUNDING] && e->value[NS_NEURORULE] &&
                     !(same_text(e->value[NS_GROUNDING], e->value[NS_NEURORULE]) &&
                       same_text(e->former[NS_GROUNDING], e->former[NS_NEURORULE]));
    int shown = 0;
    for (int reader = 0; reader < NS_KEY_READERS && (by_family || shown == 0); reader++) {
        if (!e->value[reader])
            continue;
        if (by_family)
            fprintf(out, "%s%s: ", shown > 0 ? "; " : "", ns_key_reader_names[reader]);
        fprintf(out, "%s%s%s", quote, e->value[reader], quote);
        if (e->former[reader])
            fprintf(out, " (edition 1: %s%s%s)", quote, e->former[reader], quote);
        shown++;
    }
    if (shown == 0)
        fputs("required", out);
}

static void print_wrapped(const char *text)
{
    int column = 0;
    for (const char *at = text; *at; at += strspn(at, " ")) {
        int length = (int)strcspn(at, " ");
        bool breaks = column > 0 && column + 1 + length > LINE_WIDTH;
        if (breaks)
            putchar('\n');
        column = breaks ? 0 : column;
        column += printf("%s%.*s", column > 0 ? " " : INDENT, length, at);
        at += length;
    }
    putchar('\n');
}

typedef void key_writer(const ns_key_entry *const *entries, int count);

static void print_text(const ns_key_entry *const *entries, int count)
{
    for (int i = 0; i < count; i++) {
        const ns_key_entry *e = entries[i];
        if (i == 0 || e->section != entries[i - 1]->section)
            printf("%s# %s (docs/%s)\n", i > 0 ? "\n" : "", e->section->title, e->section->page);
        printf("\n%s\n" INDENT "default: ", e->key->name);
        put_default(stdout, e, "");
        fputs("\n" INDENT "takes: ", stdout);
        put_type(stdout, e->key, "");
        putchar('\n');
        print_wrapped(e->key->meaning);
    }
}

/* The links hold from docs/reference. */
static void print_markdown(const ns_key_entry *const *entries, int count)
{
    for (int i = 0; i < count; i++) {
        const ns_key_entry *e = entries[i];
        const ns_key_section *section = e->section;
        if (i == 0 || section != entries[i - 1]->section)
            printf("\n## %s\n\n%s%sSee [%s](../%s).\n\n"
                   "| Key | Default | Takes | Meaning |\n| --- | --- | --- | --- |\n",
                   section->title, section->note ? section->note : "", section->note ? " " : "",
                   section->page, section->page);
        printf("| `%s` | ", e->key->name);
        put_default(stdout, e, "`");
        fputs(" | ", stdout);
        put_type(stdout, e->key, "`");
        printf(" | %s |\n", e->key->meaning);
    }
}

static void add_defaults(ns_json *json, const ns_key_entry *e)
{
    ns_json_object(json, "default");
    for (int reader = 0; reader < NS_KEY_READERS; reader++) {
        if (e->value[reader])
            ns_json_text(json, ns_key_reader_names[reader], e->value[reader]);
        else if (ns_reads_section(reader, e->section))
            ns_json_real(json, ns_key_reader_names[reader], NAN); /* null */
    }
    ns_json_end_object(json);
    ns_json_object(json, "edition_1");
    for (int reader = 0; reader < NS_KEY_READERS; reader++) {
        if (e->former[reader])
            ns_json_text(json, ns_key_reader_names[reader], e->former[reader]);
    }
    ns_json_end_object(json);
}

static void add_type(ns_json *json, const ns_key *key)
{
    ns_json_text(json, "type", types[key->type].name);
    if (types[key->type].has_range) {
        ns_json_real(json, "low", key->low);
        ns_json_real(json, "high", key->high);
    }
    if (!key->choices)
        return;
    ns_json_array(json, "choices");
    for (const char *at = key->choices; *at; at += strspn(at, ", ")) {
        char *choice = ns_format("%.*s", (int)strcspn(at, ","), at);
        ns_json_text(json, NULL, choice);
        at += strlen(choice);
        free(choice);
    }
    ns_json_end_array(json);
}

static void print_json(const ns_key_entry *const *entries, int count)
{
    ns_json *json = ns_json_new(true);
    ns_json_int(json, "format_version", NS_JSON_VERSION);
    ns_json_array(json, "keys");
    for (int i = 0; i < count; i++) {
        ns_json_object(json, NULL);
        ns_json_text(json, "name", entries[i]->key->name);
        ns_json_text(json, "section", entries[i]->section->title);
        add_defaults(json, entries[i]);
        add_type(json, entries[i]->key);
        ns_json_text(json, "meaning", entries[i]->key->meaning);
        ns_json_end_object(json);
    }
    ns_json_end_array(json);
    char *text = ns_json_finish(json);
    fputs(text, stdout);
    free(text);
}

static ns_status choose_format(const ns_invocation *call, key_writer **write, ns_error *err)
{
    const char *name = call->flags[NS_FLAG_FORMAT];
    if (name && call->flags[NS_FLAG_JSON])
        return ns_fail(err, NS_BAD_INPUT, "give --json or --format, not both");
    if (name && !ns_key_matches(name, "text markdown"))
        return ns_fail(err, NS_BAD_INPUT, "--format is %.80s; expected text or markdown", name);
    bool markdown = name && strcmp(name, "markdown") == 0;
    *write = call->flags[NS_FLAG_JSON] ? print_json : markdown ? print_markdown : print_text;
    return NS_OK;
}

/* By name, or else by meaning. Returns their number. */
static int find_keys(const ns_key_catalog *catalog, const char *pattern, const ns_key_entry **found)
{
    char *anywhere = ns_format("*%s*", pattern);
    int count = 0;
    for (int by_meaning = 0; by_meaning <= 1 && count == 0; by_meaning++) {
        for (int i = 0; i < catalog->count; i++) {
            const ns_key *key = catalog->entries[i].key;
            if (fnmatch(anywhere, by_meaning ? key->meaning : key->name, FNM_CASEFOLD) == 0)
                found[count++] = &catalog->entries[i];
        }
    }
    free(anywhere);
    return count;
}

static ns_status no_such_key(const ns_key_catalog *catalog, const char *pattern, ns_error *err)
{
    ns_suggestion suggestion = {.word = pattern};
    for (int i = 0; i < catalog->count; i++)
        ns_suggest(&suggestion, catalog->entries[i].key->name);
    return ns_fail(err, NS_BAD_INPUT,
                   "no key has \"%.120s\" in its name or meaning; did you mean %s?", pattern,
                   suggestion.nearest);
}

static ns_status run_keys(const ns_invocation *call, ns_error *err)
{
    key_writer *write = print_text;
    NS_TRY(choose_format(call, &write, err));
    const char *pattern = call->operand ? call->operand : "";
    ns_key_catalog catalog = ns_key_catalog_new();
    const ns_key_entry **found = NS_NEW(const ns_key_entry *, catalog.count);
    int count = find_keys(&catalog, pattern, found);
    ns_status status = count > 0 ? NS_OK : no_such_key(&catalog, pattern, err);
    if (status == NS_OK && call->world->rank == 0)
        write(found, count);
    free(found);
    ns_key_catalog_free(&catalog);
    return status;
}

const ns_command ns_keys_command = {
    .name = "keys",
    .summary = "look up config keys, with their defaults and meanings",
    .operand = "[PATTERN]",
    .flags = NS_BIT(NS_FLAG_FORMAT),
    .no_config = true,
    .help =
        "Prints all config keys, or those with PATTERN in their name, such as train.rate. If no\n"
        "name has it, prints those with it in their meaning, such as 'early stopping'. Case is\n"
        "ignored, and * stands for any text. --format is text or markdown.",
    .run = run_keys,
};
