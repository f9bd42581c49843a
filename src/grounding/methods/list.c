#include "grounding/methods/list.h"

#include "core/memory.h"

#define DECLARATION(name) extern const ns_method ns_##name##_method;
#define ADDRESS(name) &ns_##name##_method,
#define NAME(name) ", " #name

NS_METHODS(DECLARATION)

static const ns_method *const methods[] = {NS_METHODS(ADDRESS)};

const ns_key ns_method_choice_keys[] = {
    {"method.name", NS_KEY_CHOICE, "semantic", .choices = &NS_METHODS(NAME)[2],
     .former = "softensg",
     .meaning = "How the classifier learns from labels: by the semantic loss, or by another "
                "published method. The default is `softensg` if one of SoftenSG's keys is set, or "
                "if `egp.mode` is `sampling`."},
    {0},
};

const ns_method *ns_chosen_method(const ns_config *config)
{
    return methods[ns_config_choice(config, "method.name")];
}

void ns_declare_method_keys(ns_config *config)
{
    for (int i = 0; i < NS_COUNT(methods); i++) {
        if (methods[i]->keys)
            ns_config_declare(config, methods[i]->keys);
    }
}
