/* Any bytes as text that is safe on a terminal. */
#ifndef NS_CORE_PRINTABLE_H
#define NS_CORE_PRINTABLE_H

/* Valid UTF-8 on one line: the bytes of control characters, of overrides of the writing direction
 * and of broken UTF-8 become \xNN. The caller frees it. */
char *ns_printable(const char *text);

/* The terminal columns that ns_printable(text) takes. */
int ns_text_width(const char *text);

#endif
