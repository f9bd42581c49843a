#include "neurorule/rules/rule_syntax.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/memory.h"
#include "core/text.h"

#define MAX_EXCERPT 24

typedef struct {
    const char *at;
    ns_rule_syntax *rule;
    ns_error *err;
} parser;

#define fail_here(p, ...) ns_fail_at((p)->rule->line, (p)->at, (p)->err, __VA_ARGS__)

/* A spelling stands before any that it starts with. */
#define SPELLINGS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define SPACES SPELLINGS(" ", "\t", "\u00a0")
#define COMMENTS SPELLINGS("#", "%", "//")
#define HEAD_FIRST SPELLINGS("<--", "<-", ":-", "<==", "<=", "←", "⇐", "⟵", "⟸", "if")
#define HEAD_LAST SPELLINGS("-->", "->", "==>", "=>", "→", "⇒", "⟶", "⟹")
#define ANDS SPELLINGS(",", "&&", "&", "^", "/\\", "∧", "and")
#define ORS SPELLINGS(";", "|", "\\/", "∨", "or")
#define NOTS SPELLINGS("!", "~", "\\+", "¬", "not")

static bool continues_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

void ns_blame_column(const char *line, const char *at, ns_error *err)
{
    int column = 1;
    for (; line < at; line++)
        column += !continues_character(*line);
    ns_error_set(err, "%d: %s", column, err->message);
}

/* Beyond ASCII, the signs are the characters that start with the bytes C2 and E2. */
static bool is_letter(unsigned char byte)
{
    return isalnum(byte) || byte == '_' || (byte >= 0x80 && byte != 0xc2 && byte != 0xe2);
}

static int word_length(const char *at)
{
    int length = 0;
    while (is_letter(at[length]) || (length > 0 && at[length] == '-' && is_letter(at[length + 1])))
        length++;
    return length;
}

/* 0 if none of them is there. */
static int spelling_length(const char *at, const char *const *spellings)
{
    for (; *spellings; spellings++) {
        int length = (int)strlen(*spellings);
        if (strncasecmp(at, *spellings, (size_t)length) == 0 &&
            (!isalpha((unsigned char)**spellings) || word_length(at) == length))
            return length;
    }
    return 0;
}

static void skip_space(parser *p)
{
    for (int length; (length = spelling_length(p->at, SPACES)) > 0;)
        p->at += length;
}

static bool peek(parser *p, const char *const *spellings)
{
    skip_space(p);
    return spelling_length(p->at, spellings) > 0;
}

static bool take(parser *p, const char *const *spellings)
{
    bool found = peek(p, spellings);
    p->at += spelling_length(p->at, spellings);
    return found;
}

/* A keyword before a bracket is the name of a class or a predicate. */
static bool take_keyword(parser *p, const char *const *spellings)
{
    parser ahead = *p;
    return take(&ahead, spellings) && !peek(&ahead, SPELLINGS("(")) && take(p, spellings);
}

static bool at_end(parser *p)
{
    return peek(p, COMMENTS) || !*p->at;
}

static ns_status unexpected(parser *p, const char *expected)
{
    if (at_end(p))
        return fail_here(p, "expected %s, but the line ends; a rule takes one line", expected);
    if (peek(p, ORS))
        return fail_here(p, "a body has no \"or\"; write each alternative as a rule of its own");
    int length = (int)NS_MIN(strcspn(p->at, " \t"), MAX_EXCERPT);
    while (continues_character(p->at[length]))
        length++;
    return fail_here(p, "expected %s, found %.*s", expected, length, p->at);
}

static ns_status parse_weight(parser *p)
{
    const char *digits = p->at + strspn(p->at, "+-.");
    char *end;
    float weight = strtof(p->at, &end);
    if (!isdigit((unsigned char)*digits) || end == p->at || is_letter(*end) || *end == '(')
        return NS_OK;
    if (*end == ',' && isdigit((unsigned char)end[1]))
        return fail_here(p, "write the weight with a decimal point, not a comma");
    if (!isfinite(weight))
        return fail_here(p, "this weight is too large");
    p->rule->weight = weight;
    p->at = end;
    take(p, SPELLINGS("::", ":"));
    return NS_OK;
}

/* \xNN is that byte; any other character stands for itself. */
static const char *copy_escaped(const char *at, FILE *out)
{
    bool is_byte = at[0] == 'x' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2]);
    int byte = is_byte ? (int)strtol((char[]){at[1], at[2], '\0'}, NULL, 16) : 0;
    fputc(byte ? byte : *at, out);
    return at + (byte ? 3 : 1);
}

static ns_status parse_quoted(parser *p, const char *opening, const char *closing, char **name)
{
    ns_text_builder builder;
    FILE *out = ns_text_begin(&builder);
    const char *c = p->at + strlen(opening);
    while (*c && strncmp(c, closing, strlen(closing)) != 0) {
        if (*c == '\\' && c[1])
            c = copy_escaped(c + 1, out);
        else
            fputc(*c++, out);
    }
    *name = ns_text_end(&builder);
    if (!*c)
        return fail_here(p, "this quotation mark is never closed");
    p->at = c + strlen(closing);
    return NS_OK;
}

static ns_status parse_name(parser *p, char **name)
{
    static const char *const quotes[][2] = {{"\"", "\""}, {"'", "'"}, {"“", "”"}, {"‘", "’"}};
    for (int i = 0; i < NS_COUNT(quotes); i++) {
        if (peek(p, SPELLINGS(quotes[i][0])))
            return parse_quoted(p, quotes[i][0], quotes[i][1], name);
    }
    parser ahead = *p;
    int length = word_length(p->at);
    if (length == 0)
        return unexpected(p, "a predicate or a class");
    ahead.at += length;
    skip_space(&ahead);
    if (word_length(ahead.at) > 0)
        return fail_here(p, "expected ( after %.*s; a name with spaces needs quotes",
                         NS_MIN(length, 80), p->at);
    *name = ns_format("%.*s", length, p->at);
    p->at += length;
    return NS_OK;
}

static ns_status parse_variable(parser *p, ns_word *variable)
{
    take(p, SPELLINGS("?"));
    int length = word_length(p->at);
    if (length == 0)
        return unexpected(p, "a variable");
    *variable = (ns_word){p->at, length + (int)strspn(p->at + length, "'")};
    p->at += variable->length;
    return NS_OK;
}

/* `best` is a variable's name unless another follows. */
static bool take_best(parser *p)
{
    parser ahead = *p;
    return take(&ahead, SPELLINGS("best")) && !peek(&ahead, SPELLINGS(",", ")", "'")) &&
           take(p, SPELLINGS("best"));
}

/* not (p(x, y)), which not(x, y) is not. */
static bool take_bracketed_not(parser *p)
{
    parser ahead = *p;
    if (!take(&ahead, NOTS) || !take(&ahead, SPELLINGS("(")))
        return false;
    skip_space(&ahead);
    bool quoted = word_length(ahead.at) == 0 && *ahead.at != '?';
    ahead.at += word_length(ahead.at);
    return (quoted || peek(&ahead, SPELLINGS("("))) && take(p, NOTS) && take(p, SPELLINGS("("));
}

static ns_status parse_atom(parser *p)
{
    skip_space(p);
    if (p->rule->count == NS_MAX_PARSED_ATOMS)
        return fail_here(p, "the body is too long");
    ns_atom_syntax *atom = &p->rule->atoms[p->rule->count++];
    bool bracketed = take_bracketed_not(p);
    atom->negated = bracketed || take_keyword(p, NOTS);
    atom->is_new = take_keyword(p, SPELLINGS("new"));
    skip_space(p);
    atom->at = p->at;
    NS_TRY(parse_name(p, &atom->name));
    if (!take(p, SPELLINGS("(")))
        return unexpected(p, "(");
    do {
        if (atom->arity == 2)
            return fail_here(p, "a predicate has two variables and a class one");
        atom->best[atom->arity] = take_best(p);
        NS_TRY(parse_variable(p, &atom->variables[atom->arity++]));
    } while (take(p, SPELLINGS(",")));
    if (!take(p, SPELLINGS(")")))
        return unexpected(p, atom->arity == 1 ? "a comma or )" : ")");
    return !bracketed || take(p, SPELLINGS(")")) ? NS_OK
                                                 : unexpected(p, "), as not takes one atom");
}

static ns_status parse_conjunction(parser *p)
{
    do {
        if (!take_keyword(p, SPELLINGS("true")))
            NS_TRY(parse_atom(p));
    } while (take(p, ANDS));
    return NS_OK;
}

/* Parses both sides, and leaves the head first. */
static ns_status parse_implication(parser *p)
{
    ns_rule_syntax *rule = p->rule;
    NS_TRY(parse_conjunction(p));
    int left = rule->count;
    bool head_last = peek(p, HEAD_LAST);
    const char *arrow = p->at;
    if (!take(p, head_last ? HEAD_LAST : HEAD_FIRST))
        return unexpected(p, "the arrow <-");
    NS_TRY(parse_conjunction(p));
    if ((head_last ? rule->count - left : left) != 1)
        return ns_fail_at(rule->line, arrow, p->err, "the arrow must point at one atom, the head");
    if (head_last) {
        ns_atom_syntax head = rule->atoms[left];
        memmove(rule->atoms + 1, rule->atoms, (size_t)left * sizeof head);
        rule->atoms[0] = head;
    }
    return NS_OK;
}

ns_status ns_rule_syntax_parse(ns_rule_syntax *rule, const char *line, ns_error *err)
{
    *rule = (ns_rule_syntax){.line = line, .weight = 1};
    parser p = {line, rule, err};
    if (at_end(&p))
        return NS_OK;
    NS_TRY(parse_weight(&p));
    NS_TRY(parse_implication(&p));
    parser ahead = p;
    take(&ahead, SPELLINGS(".", ";"));
    return at_end(&ahead) ? NS_OK : unexpected(&p, "a comma or the end of the line");
}

void ns_rule_syntax_free(ns_rule_syntax *rule)
{
    for (int i = 0; i < rule->count; i++)
        free(rule->atoms[i].name);
    rule->count = 0;
}
