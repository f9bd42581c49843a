/* A checkpoint is a set of named sections. Whoever owns resumable state tracks it here once; it is
 * then restored, if the run resumes, and saved with the rest. Sections are alike on all ranks. */
#ifndef NS_TRAIN_CHECKPOINT_H
#define NS_TRAIN_CHECKPOINT_H

#include "comm/comm.h"

typedef struct ns_checkpoint ns_checkpoint;

typedef enum { NS_ON_HOST, NS_ON_DEVICE } ns_residence;

/* The run folder must outlive it. With NULL nothing is ever saved. */
ns_checkpoint *ns_checkpoint_new(const ns_context *context, const char *folder);
void ns_checkpoint_free(ns_checkpoint *checkpoint);

/* Collective. Opens the newest sound checkpoint, if any was saved, for sections tracked from now
 * on. */
ns_status ns_checkpoint_load(ns_checkpoint *checkpoint, ns_error *err);

/* Whether the loaded file has the section OWNER.NAME. */
bool ns_checkpoint_holds(const ns_checkpoint *checkpoint, const char *owner, const char *name);

/* Collective. data[count] must stay valid until its owner is forgotten. A saved section of another
 * size is reported by ns_checkpoint_check. */
void ns_checkpoint_track(ns_checkpoint *checkpoint, const char *owner, const char *name,
                         ns_residence residence, ns_dtype type, int64_t count, void *data);
void ns_checkpoint_forget(ns_checkpoint *checkpoint, const char *owner);

/* Whether all sections so far were restored. The answer is the same on every rank. */
ns_status ns_checkpoint_check(const ns_checkpoint *checkpoint, ns_error *err);

/* Collective; rank 0 writes. The last checkpoint becomes the previous one. A failure changes
 * neither. */
ns_status ns_checkpoint_save(ns_checkpoint *checkpoint, ns_error *err);

/* Not collective. The digest of what training read, if the folder has a sound checkpoint. */
bool ns_checkpoint_fingerprint(const char *folder, uint64_t *fingerprint);

#endif
