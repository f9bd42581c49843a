#include "logic/vocabulary.h"

#include <stdlib.h>

#include "kernels/kernel.h"

ns_status ns_value_read(const ns_vocabulary *vocabulary, int concept, const char *text,
                        int32_t *value, ns_error *err)
{
    char *end;
    double number = strtod(text, &end);
    if (end == text || *end || !(number >= 0 && number < vocabulary->sizes[concept]) ||
        number != (int32_t)number)
        return ns_fail(err, NS_BAD_INPUT, "%s is \"%.80s\"; expected 0 to %d",
                       vocabulary->names[concept], text, vocabulary->sizes[concept] - 1);
    *value = (int32_t)number;
    return NS_OK;
}

ns_short_text ns_value_name(const ns_vocabulary *vocabulary NS_UNUSED, int concept NS_UNUSED,
                            int32_t value)
{
    return ns_real_text(value);
}
