#include "neurorule/rules/written_rules.h"

#include "core/memory.h"
#include "io/lines.h"
#include "neurorule/rules/rule_builder.h"

typedef struct {
    ns_rule_list *written;
    ns_scene_vocabulary vocabulary; /* with the new predicates that are added */
    int known;                      /* predicates without them */
    ns_new_predicates *fresh;
    int line, lines[NS_MAX_RULES]; /* the last are those of the rules */
} reader;

static ns_status add_name(reader *r, const ns_rule_syntax *parsed, ns_error *err)
{
    const ns_atom_syntax *head = parsed->atoms;
    ns_names all = ns_text_list_view(&r->fresh->names);
    if (!head->is_new || head->arity != 2 || ns_name_number(&all, head->name) >= 0)
        return NS_OK;
    if (r->fresh->names.count == NS_MAX_PREDICATES)
        return ns_fail_at(parsed->line, head->at, err, "more than %d predicates",
                          NS_MAX_PREDICATES);
    if (!*head->name)
        return ns_fail_at(parsed->line, head->at, err, "a predicate needs a name");
    ns_text_list_add(&r->fresh->names, head->name);
    return NS_OK;
}

static ns_status add_rule(reader *r, const ns_rule_syntax *parsed, ns_error *err)
{
    const ns_atom_syntax *head = parsed->atoms;
    if (!r->fresh && head->is_new && ns_name_number(&r->vocabulary.predicates, head->name) < 0)
        return ns_fail_at(
            parsed->line, head->at, err,
            "training takes no new predicate; list it among the data's predicates, or "
            "give this rule to predict or explain");
    ns_rule rule;
    NS_TRY(ns_build_rule(&rule, parsed, &r->vocabulary, r->known, err));
    int same = ns_rule_list_find(r->written, &rule);
    if (same >= 0)
        return ns_fail_at(
            parsed->line, head->at, err,
            "this rule repeats that of line %d; keep one, with the sum of the weights",
            r->lines[same]);
    if (r->written->count == NS_MAX_RULES)
        return ns_fail_at(parsed->line, head->at, err, "more than %d rules", NS_MAX_RULES);
    r->lines[r->written->count] = r->line;
    ns_rule_list_add(r->written, &rule, parsed->weight);
    return NS_OK;
}

static ns_status add_rule_unless_new(reader *r, const ns_rule_syntax *parsed, ns_error *err)
{
    ns_names all = ns_text_list_view(&r->fresh->names);
    return ns_name_number(&all, parsed->atoms[0].name) >= r->known ? NS_OK
                                                                   : add_rule(r, parsed, err);
}

static ns_status visit_rules(reader *r, const char *text,
                             ns_status (*visit)(reader *, const ns_rule_syntax *, ns_error *),
                             ns_error *err)
{
    char *copy = ns_format("%s", text);
    ns_status status = NS_OK;
    r->line = 0;
    for (char *rest = copy, *line; status == NS_OK && (line = ns_next_line(&rest));) {
        ns_rule_syntax parsed;
        r->line++;
        status = ns_rule_syntax_parse(&parsed, line, err);
        if (status == NS_OK && parsed.count > 0)
            status = visit(r, &parsed, err);
        ns_rule_syntax_free(&parsed);
    }
    free(copy);
    return status;
}

/* The numbers of a rule's atoms depend on the count of predicates, so the new ones come first. */
static ns_status read_rules(reader *r, const char *text, ns_error *err)
{
    if (!r->fresh)
        return visit_rules(r, text, add_rule, err);
    for (int p = 0; p < r->known; p++)
        ns_text_list_add(&r->fresh->names, r->vocabulary.predicates.names[p]);
    NS_TRY(visit_rules(r, text, add_name, err));
    if (r->fresh->policy == NS_NEW_SKIPPED)
        return visit_rules(r, text, add_rule_unless_new, err);
    r->vocabulary.predicates = ns_text_list_view(&r->fresh->names);
    return visit_rules(r, text, add_rule, err);
}

ns_status ns_written_rules_read(ns_rule_list *written, const char *path,
                                const ns_scene_vocabulary *vocabulary, ns_new_predicates *fresh,
                                ns_error *err)
{
    *written = (ns_rule_list){0};
    char *text;
    NS_TRY(ns_read_text(path, &text, err));
    *written = ns_rule_list_new();
    reader r = {written, *vocabulary, vocabulary->predicates.count, .fresh = fresh};
    ns_status status = read_rules(&r, text, err);
    free(text);
    if (status == NS_OK && r.line > 0)
        return NS_OK;
    ns_rule_list_free(written);
    if (r.line == 0) /* as a failed `nesy rules > FILE` leaves it */
        return ns_fail(err, NS_BAD_INPUT, "%s: is empty", path);
    return ns_fail(err, status, "%s:%d:%s", path, r.line, err->message);
}
