#include "train/halving.h"

#include <libconfig.h>
#include <math.h>
#include <string.h>

#include "core/config_syntax.h"
#include "core/memory.h"
#include "core/text.h"

#define MAX_EPOCH 10000000
#define MAX_FACTOR 1000

/* Smaller differences are no lead: the log rounds, and float sums depend on the rank count. */
#define SCORE_MARGIN 2e-6
#define LOSS_MARGIN 1e-3 /* relative */

#define FAIL_AT(path, setting, err, format, ...)                                                   \
    ns_fail(err, NS_BAD_INPUT, "%s:%u: halving" format, path, config_setting_source_line(setting), \
            ##__VA_ARGS__)

/* NaN for what is no number. */
static double number_in(const config_setting_t *setting)
{
    int type = config_setting_type(setting);
    return type == CONFIG_TYPE_FLOAT   ? config_setting_get_float(setting)
           : type == CONFIG_TYPE_INT64 ? (double)config_setting_get_int64(setting)
                                       : NAN;
}

static ns_status read_epochs(ns_halving *halving, const config_setting_t *setting, const char *path,
                             ns_error *err)
{
    bool is_list = config_setting_is_list(setting);
    halving->rungs = is_list ? config_setting_length(setting) : 1;
    if (halving->rungs < 1 || halving->rungs > NS_MAX_RUNGS)
        return FAIL_AT(path, setting, err, ".epochs: expected 1 to %d of them", NS_MAX_RUNGS);
    for (int rung = 0; rung < halving->rungs; rung++) {
        double epoch = number_in(is_list ? config_setting_get_elem(setting, rung) : setting);
        if (!(epoch > (rung > 0 ? halving->epochs[rung - 1] : 0) && epoch <= MAX_EPOCH) ||
            epoch != floor(epoch))
            return FAIL_AT(path, setting, err,
                           ".epochs: expected rising whole numbers from 1 to %d, such as [2, 6]",
                           MAX_EPOCH);
        halving->epochs[rung] = (int)epoch;
    }
    return NS_OK;
}

static ns_status read_key(ns_halving *halving, const config_setting_t *setting, const char *path,
                          ns_error *err)
{
    static const char *const known[] = {"epochs", "factor", "figure"};
    const char *name = config_setting_name(setting);
    if (strcmp(name, "epochs") == 0)
        return read_epochs(halving, setting, path, err);
    if (strcmp(name, "factor") == 0) {
        halving->factor = number_in(setting);
        return halving->factor > 1 && halving->factor <= MAX_FACTOR
                   ? NS_OK
                   : FAIL_AT(path, setting, err,
                             ".factor: expected a number above 1, up to %d; 3 keeps a third",
                             MAX_FACTOR);
    }
    if (ns_is_include(setting))
        return FAIL_AT(path, setting, err, ": %s", "@include works only inside set and variants");
    if (strcmp(name, "figure") == 0) {
        halving->figure = config_setting_get_string(setting);
        snprintf(halving->place, sizeof halving->place, "%s:%u", path,
                 config_setting_source_line(setting));
        return halving->figure ? NS_OK
                               : FAIL_AT(path, setting, err,
                                         ".figure: expected a name such as \"%s\"", NS_LOSS_COLUMN);
    }
    ns_suggestion suggestion = {.word = name};
    for (int k = 0; k < NS_COUNT(known); k++)
        ns_suggest(&suggestion, known[k]);
    return FAIL_AT(path, setting, err, " has no key %.80s; did you mean %s?", name,
                   suggestion.nearest);
}

ns_status ns_halving_read(ns_halving *halving, const config_setting_t *group, const char *path,
                          ns_error *err)
{
    *halving = (ns_halving){.factor = 2};
    snprintf(halving->place, sizeof halving->place, "%s:%u", path,
             config_setting_source_line(group));
    for (int i = 0; config_setting_is_group(group) && i < config_setting_length(group); i++)
        NS_TRY(read_key(halving, config_setting_get_elem(group, i), path, err));
    return halving->rungs > 0
               ? NS_OK
               : FAIL_AT(path, group, err, ": expected a group such as %s", "{ epochs = [2, 6]; }");
}

/* metrics.json has a dot where log.csv has an underscore. */
static bool names(const char *figure, const char *column)
{
    static const char split[] = "validation";
    size_t length = sizeof split - 1;
    return strncmp(figure, split, length) == 0 &&
           (figure[length] == '_' || figure[length] == '.') &&
           strcmp(figure + length + 1, column) == 0;
}

bool ns_halving_is_by_loss(const ns_halving *halving)
{
    return halving->figure &&
           (names(halving->figure, "loss") || names(halving->figure, "label_loss"));
}

ns_status ns_halving_check_figure(const ns_halving *halving, const char *score, ns_error *err)
{
    if (!halving->figure || ns_halving_is_by_loss(halving) || names(halving->figure, score))
        return NS_OK;
    return ns_fail(err, NS_BAD_INPUT,
                   "%s: halving.figure: \"%.80s\" is not validation_%s or " NS_LOSS_COLUMN
                   "; neither test data nor true concepts may choose among cells",
                   halving->place, halving->figure, score);
}

static bool defines_the_figure(const ns_key *key)
{
    return ns_key_matches(key->name, "family task data.* knowledge.* eval.* open.split") &&
           strcmp(key->name, "data.cache") != 0;
}

static bool defines_the_setting(const ns_key *key)
{
    return !ns_key_matches(key->name, "name seed");
}

uint64_t ns_bracket_hash(const ns_config *config)
{
    return ns_config_hash(config, defines_the_figure);
}

uint64_t ns_setting_hash(const ns_config *config)
{
    return ns_config_hash(config, defines_the_setting);
}

typedef struct {
    int bracket, seeds;
    bool remains;
    /* At the rung in hand. */
    ns_rung_figure mean;
    bool has_failure;
    int leaders;
} setting;

typedef struct {
    int settings, seeds; /* the most that a setting has */
    /* At the rung in hand. */
    int kept, rivals, first; /* `first` is its place among the ranked settings */
    bool waits;
} bracket;

typedef struct {
    const ns_halving *halving;
    ns_contender *cells;
    setting *settings;
    bracket *brackets;
    int cell_count, setting_count, bracket_count;
} contest;

static bool leads(const setting *a, const setting *b, bool by_loss)
{
    if (a->has_failure || b->has_failure)
        return !a->has_failure;
    if (isnan(a->mean.score) || isnan(b->mean.score))
        return false;
    if (!by_loss && fabs(a->mean.score - b->mean.score) > SCORE_MARGIN)
        return a->mean.score > b->mean.score;
    return a->mean.loss + LOSS_MARGIN * fabs(a->mean.loss) < b->mean.loss;
}

static void gather_seeds(const contest *c, int rung)
{
    for (setting *s = c->settings; s < c->settings + c->setting_count; s++)
        *s = (setting){s->bracket, s->seeds, .remains = s->remains};
    for (const ns_contender *cell = c->cells; cell < c->cells + c->cell_count; cell++) {
        setting *s = &c->settings[cell->setting];
        if (!s->remains)
            continue;
        if (cell->reached > rung) {
            s->mean.score += cell->figures[rung].score / s->seeds;
            s->mean.loss += cell->figures[rung].loss / s->seeds;
        } else if (cell->failed) {
            s->has_failure = true;
        } else {
            c->brackets[s->bracket].waits = true;
        }
    }
}

/* Leading is no total order, since it has margins, so each setting's leaders are counted. */
static void count_leaders(const contest *c)
{
    int *ranked = NS_NEW(int, c->setting_count), total = 0;
    for (bracket *b = c->brackets; b < c->brackets + c->bracket_count; b++) {
        b->first = total;
        b->rivals = 0;
        total += b->settings;
    }
    for (int s = 0; s < c->setting_count; s++) {
        bracket *b = &c->brackets[c->settings[s].bracket];
        if (c->settings[s].remains && !b->waits)
            ranked[b->first + b->rivals++] = s;
    }
    bool by_loss = ns_halving_is_by_loss(c->halving);
    for (const bracket *b = c->brackets; b < c->brackets + c->bracket_count; b++) {
        for (const int *own = ranked + b->first; own < ranked + b->first + b->rivals; own++) {
            for (const int *other = ranked + b->first; other < ranked + b->first + b->rivals;
                 other++)
                c->settings[*own].leaders +=
                    leads(&c->settings[*other], &c->settings[*own], by_loss);
        }
    }
    free(ranked);
}

static void decide_rung(const contest *c, int rung, ns_decisions *decisions)
{
    gather_seeds(c, rung);
    count_leaders(c);
    for (bracket *b = c->brackets; b < c->brackets + c->bracket_count; b++) {
        b->kept = (int)ceil(b->kept / c->halving->factor);
        decisions->expected[rung + 1] += b->kept * b->seeds;
    }
    for (int at = 0; at < c->cell_count; at++) {
        ns_contender *cell = &c->cells[at];
        const setting *s = &c->settings[cell->setting];
        const bracket *b = &c->brackets[cell->bracket];
        if (!s->remains || b->waits || cell->reached <= rung)
            continue;
        cell->dropped = s->leaders >= b->kept;
        cell->round += !cell->dropped;
        NS_GROW(decisions->items, decisions->count);
        decisions->items[decisions->count++] = (ns_decision){
            rung,           at,           s->has_failure ? (ns_rung_figure){NAN, NAN} : s->mean,
            s->leaders + 1, b->rivals,    b->kept,
            s->has_failure, cell->dropped};
    }
    for (setting *s = c->settings; s < c->settings + c->setting_count; s++)
        s->remains &= s->leaders < c->brackets[s->bracket].kept;
}

ns_decisions ns_halving_decide(const ns_halving *halving, ns_contender *cells, int count)
{
    contest c = {halving, cells, NS_NEW(setting, count), NS_NEW(bracket, count),
                 .cell_count = count};
    for (ns_contender *cell = cells; cell < cells + count; cell++) {
        setting *s = &c.settings[cell->setting];
        bracket *b = &c.brackets[cell->bracket];
        b->kept = b->settings += s->seeds == 0;
        *s = (setting){cell->bracket, s->seeds + 1, .remains = true};
        b->seeds = NS_MAX(b->seeds, s->seeds);
        c.setting_count = NS_MAX(c.setting_count, cell->setting + 1);
        c.bracket_count = NS_MAX(c.bracket_count, cell->bracket + 1);
        cell->round = 0;
        cell->dropped = false;
    }
    ns_decisions decisions = {.expected = {count}};
    for (int rung = 0; rung < halving->rungs; rung++)
        decide_rung(&c, rung, &decisions);
    free(c.settings);
    free(c.brackets);
    return decisions;
}
