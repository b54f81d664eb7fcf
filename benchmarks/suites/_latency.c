/* Preloaded, it adds 1 ms to each metadata call, as a file server's round trip would.
 *
 * Calls by absolute path wait only under /proc/self/fd, so a program's own start-up is not slowed. */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

static void wait_for(const char *path) {
    if (path[0] != '/' || strncmp(path, "/proc/self/fd/", 14) == 0) {
        int saved = errno;
        nanosleep(&(struct timespec){0, 1000000}, NULL);
        errno = saved;
    }
}

#define REAL(name)                \
    static __typeof__(name) *real; \
    if (!real) real = dlsym(RTLD_NEXT, #name)

#define SLOW(type, name, parameters, arguments) \
    type name parameters {                      \
        REAL(name);                             \
        wait_for(path);                         \
        return real arguments;                  \
    }

#define SLOW_OPEN(name)                                   \
    int name(int folder, const char *path, int flags, ...) { \
        REAL(name);                                       \
        va_list rest;                                     \
        va_start(rest, flags);                            \
        int mode = va_arg(rest, int);                     \
        va_end(rest);                                     \
        wait_for(path);                                   \
        return real(folder, path, flags, mode);           \
    }

SLOW_OPEN(openat)
SLOW_OPEN(openat64)
SLOW(int, fstatat, (int folder, const char *path, struct stat *out, int flags), (folder, path, out, flags))
SLOW(int, fstatat64, (int folder, const char *path, struct stat64 *out, int flags), (folder, path, out, flags))
SLOW(int, statx, (int folder, const char *path, int flags, unsigned mask, struct statx *out),
     (folder, path, flags, mask, out))
SLOW(int, chmod, (const char *path, mode_t mode), (path, mode))
SLOW(int, chown, (const char *path, uid_t uid, gid_t gid), (path, uid, gid))
SLOW(ssize_t, llistxattr, (const char *path, char *out, size_t size), (path, out, size))
SLOW(ssize_t, lgetxattr, (const char *path, const char *name, void *out, size_t size), (path, name, out, size))

DIR *fdopendir(int folder) {
    REAL(fdopendir);
    wait_for(".");
    return real(folder);
}
