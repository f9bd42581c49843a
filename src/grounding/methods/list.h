/* The methods that method.name can choose. */
#ifndef NS_GROUNDING_METHODS_LIST_H
#define NS_GROUNDING_METHODS_LIST_H

#include "grounding/method.h"

/* X(NAME) stands for ns_NAME_method, in methods/NAME.c. */
#define NS_METHODS(X) \
    X(semantic)       \
    X(softensg)       \
    X(a2g)            \
    X(nesydm)         \
    X(vael)           \
    X(gedi)           \
    X(decoder)        \
    X(protonesy)

/* method.name alone. */
extern const ns_key ns_method_choice_keys[];

/* Adds every method's own keys. */
void ns_declare_method_keys(ns_config *config);

const ns_method *ns_chosen_method(const ns_config *config);

#endif
