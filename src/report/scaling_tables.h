/* A report's tables of throughput and of time to accuracy. */
#ifndef NS_REPORT_SCALING_TABLES_H
#define NS_REPORT_SCALING_TABLES_H

#include "render/document.h"
#include "report/scaling.h"

/* Writes nothing if there is no series. */
void ns_write_scaling(ns_document *document, const ns_scaling *scaling);

#endif
