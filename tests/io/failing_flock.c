/* Preloaded, it makes a file system without locks for readers: flock fails with FLOCK_ERRNO. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

int flock(int file, int operation);

/* Writers pass, so that a test can make its files. */
int flock(int file, int operation)
{
    (void)operation;
    const char *number = getenv("FLOCK_ERRNO");
    if (!number || (fcntl(file, F_GETFL) & O_ACCMODE) != O_RDONLY)
        return 0;
    errno = (int)strtol(number, NULL, 10);
    return -1;
}
