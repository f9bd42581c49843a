/* Ranks that were started differently would train one model by several recipes. All collective. */
#ifndef NS_API_RANKS_AGREE_H
#define NS_API_RANKS_AGREE_H

#include "comm/comm.h"
#include "core/config.h"
#include "data/digest.h"

/* `what` is the subject of the message, such as "the command". */
ns_status ns_ranks_agree_on_text(ns_comm *world, const char *what, const char *text, ns_error *err);

/* Paths, threads and what else belongs to a host may differ. */
ns_status ns_ranks_agree_on_config(ns_comm *world, const ns_config *config, ns_error *err);

ns_status ns_ranks_agree_on_data(ns_comm *world, const ns_data_digest *data, ns_error *err);

#endif
