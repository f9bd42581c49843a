/* nesy_run_html: a run as a notebook shows it. */
#include "api/config.h"
#include "report/run_summary.h"

typedef struct {
    const nesy_config *run;
    char **html;
} request;

static ns_status serve(void *arguments, ns_error *err)
{
    const request *r = arguments;
    NS_TRY(ns_require_run(r->run, err));
    ns_text_builder text;
    ns_status status = ns_write_run_summary(ns_text_begin(&text), r->run->run, err);
    ns_share_result(ns_comm_solo(), &text, status == NS_OK ? r->html : NULL);
    return status;
}

nesy_status nesy_run_html(const nesy_config *run, char **html)
{
    if (html)
        *html = NULL;
    if (!run || !html)
        return ns_refuse_argument(__func__, "the config or the result is NULL");
    nesy_session alone;
    ns_session_alone(&alone, run->session);
    return ns_call(&alone, serve, &(request){run, html});
}
