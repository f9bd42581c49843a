/* Plug-ins lie beside the real file of the program or the library that loads them. */
#ifndef NS_CORE_PLUGIN_PATH_H
#define NS_CORE_PLUGIN_PATH_H

/* The caller frees it. */
char *ns_plugin_path(const char *file);

#endif
