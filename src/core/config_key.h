/* A row of a table of keys, and the value of a key that holds several numbers. */
#ifndef NS_CORE_CONFIG_KEY_H
#define NS_CORE_CONFIG_KEY_H

#include <stdint.h>

typedef enum {
    NS_KEY_INT,
    NS_KEY_REAL,
    NS_KEY_BOOL,
    NS_KEY_TEXT,
    NS_KEY_PATH,       /* made absolute; "" stays empty */
    NS_KEY_CHOICE,     /* one of `choices` */
    NS_KEY_LIST,       /* [1, 2] */
    NS_KEY_TABLE,      /* ([1, 2], [3, 4]) */
    NS_KEY_NAMED,      /* { a = 3; b = ["x", "y"]; }, where a list of names counts as its length */
    NS_KEY_NAMED_TEXT, /* { a = "x"; } */
} ns_key_type;

typedef struct {
    const char *name; /* dotted; a NULL name ends a table of keys */
    ns_key_type type;
    const char *default_value; /* the default as --set would give it; NULL makes the key required */
    double low, high;          /* inclusive range of every number in the value */
    const char *choices;       /* separated by ", " */
    /* For a PATH: the TEXT key that takes the file's contents. The path itself is not kept, so a
     * written config needs no other file. */
    const char *fills;
    /* What held in runs of an earlier edition of the defaults; NULL if the default did. */
    const char *former;
    /* For `nesy keys` and docs/reference/keys.md (make docs): plain sentences, with keys and values
     * in backticks. They say when other keys change the default. */
    const char *meaning;
} ns_key;

/* The value of a LIST (one row), TABLE, NAMED or NAMED_TEXT (one row, with names) key. */
typedef struct {
    int rows, columns;
    int32_t *values;
    char **names;
    char ***texts; /* beside the names: NULL for a number, or texts[i][values[i]] */
} ns_int_table;

#endif
