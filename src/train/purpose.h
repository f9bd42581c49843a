/* What a config is read for, which decides the keys that count. */
#ifndef NS_TRAIN_PURPOSE_H
#define NS_TRAIN_PURPOSE_H

typedef enum {
    NS_TO_TRAIN, /* also to check or to sweep */
    NS_TO_AUDIT_CONFIG,
    /* The rest open a run. */
    NS_TO_EVALUATE,
    NS_TO_PREDICT,
    NS_TO_EXPLAIN,
    NS_TO_AUDIT_RUN
} ns_config_purpose;

#endif
