/* Shows a folder as macOS's APFS would: a name keeps its spelling, and is found in any letter case
 * or Unicode form. Linux's own file systems that do so are missing from many kernels, and exFAT has
 * no links. Usage: mirror FOLDER MOUNTPOINT [FUSE's options] */
#define _GNU_SOURCE
#define FUSE_USE_VERSION 31
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fuse.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <utf8proc.h>

typedef struct fuse_file_info *File;
typedef char Path[2 * PATH_MAX];
static char root[PATH_MAX];

#define DONE(call) ((call) < 0 ? -errno : 0)
#define AT(path) stored(path, (Path){0})

static int is_ascii(const char *name) {
    while (*name > 0 && *name < 127) name++;
    return !*name;
}

static int alike(const char *one, const char *other) {
    if (is_ascii(one) && is_ascii(other)) return !strcasecmp(one, other);
    const int form = UTF8PROC_NULLTERM | UTF8PROC_DECOMPOSE | UTF8PROC_CASEFOLD;
    utf8proc_uint8_t *a = NULL, *b = NULL;
    utf8proc_map((const void *)one, 0, &a, form);
    utf8proc_map((const void *)other, 0, &b, form);
    int same = a && b && !strcmp((char *)a, (char *)b);
    free(a);
    free(b);
    return same;
}

/* The path in the real folder. What is not there keeps its spelling. */
static char *stored(const char *path, char *found) {
    struct stat status;
    sprintf(found, "%s%s", root, path);
    if (!lstat(found, &status)) return found;
    const char *name = strrchr(path, '/') + 1;
    DIR *folder = opendir(stored(strndupa(path, name - path - 1), found));
    for (struct dirent *entry; folder && (entry = readdir(folder));)
        if (alike(entry->d_name, name)) {
            name = entry->d_name;
            break;
        }
    strcat(strcat(found, "/"), name);
    if (folder) closedir(folder);
    return found;
}

static void *start(struct fuse_conn_info *link, struct fuse_config *config) {
    config->use_ino = 1;
    config->attr_timeout = config->negative_timeout = 0;
    config->entry_timeout = 60;
    return NULL;
}

/* The kernel may remember another spelling of a file that has gone. This makes it ask again. */
static int stale(int result) { return result == -ENOENT ? -ESTALE : result; }

static int m_getattr(const char *p, struct stat *s, File f) {
    return DONE(f ? fstat(f->fh, s) : lstat(AT(p), s));
}
static int m_create(const char *p, mode_t mode, File f) {
    return DONE((int)(f->fh = open(AT(p), f->flags, mode)));
}
static int m_open(const char *p, File f) { return stale(m_create(p, 0, f)); }
static int m_release(const char *p, File f) { return DONE(close(f->fh)); }
static int m_read(const char *p, char *data, size_t size, off_t at, File f) {
    ssize_t count = pread(f->fh, data, size, at);
    return count < 0 ? -errno : count;
}
static int m_write(const char *p, const char *data, size_t size, off_t at, File f) {
    ssize_t count = pwrite(f->fh, data, size, at);
    return count < 0 ? -errno : count;
}
static int m_readdir(const char *p, void *list, fuse_fill_dir_t add, off_t at, File f,
                     enum fuse_readdir_flags flags) {
    DIR *folder = opendir(AT(p));
    if (!folder) return -errno;
    for (struct dirent *e; (e = readdir(folder));)
        if (strncmp(e->d_name, ".fuse_hidden", 12))
            add(list, e->d_name, &(struct stat){.st_ino = e->d_ino, .st_mode = e->d_type << 12}, 0, 0);
    return DONE(closedir(folder));
}
static int m_readlink(const char *p, char *target, size_t size) {
    memset(target, 0, size);
    return DONE(readlink(AT(p), target, size - 1));
}
/* A file that is replaced keeps its spelling, and one that is renamed to itself takes the new. */
static int m_rename(const char *from, const char *to, unsigned flags) {
    char *old = AT(from), *new = AT(to);
    if (!strcmp(old, new)) strcpy(strrchr(new, '/'), strrchr(to, '/'));
    return DONE(renameat2(AT_FDCWD, old, AT_FDCWD, new, flags));
}
static int m_access(const char *p, int mode) { return DONE(access(AT(p), mode)); }
static int m_mkdir(const char *p, mode_t mode) { return DONE(mkdir(AT(p), mode)); }
static int m_mknod(const char *p, mode_t mode, dev_t d) { return DONE(mknod(AT(p), mode, d)); }
static int m_unlink(const char *p) { return DONE(unlink(AT(p))); }
static int m_rmdir(const char *p) { return DONE(rmdir(AT(p))); }
static int m_symlink(const char *target, const char *p) { return DONE(symlink(target, AT(p))); }
static int m_link(const char *from, const char *to) { return DONE(link(AT(from), AT(to))); }
static int m_chmod(const char *p, mode_t mode, File f) { return DONE(chmod(AT(p), mode)); }
static int m_chown(const char *p, uid_t u, gid_t g, File f) { return DONE(lchown(AT(p), u, g)); }
static int m_statfs(const char *p, struct statvfs *s) { return DONE(statvfs(root, s)); }
static int m_truncate(const char *p, off_t size, File f) {
    return DONE(f ? ftruncate(f->fh, size) : truncate(AT(p), size));
}
static int m_utimens(const char *p, const struct timespec times[2], File f) {
    return DONE(utimensat(AT_FDCWD, AT(p), times, AT_SYMLINK_NOFOLLOW));
}

static const struct fuse_operations operations = {
    .init = start, .getattr = m_getattr, .create = m_create, .open = m_open, .release = m_release,
    .read = m_read, .write = m_write, .readdir = m_readdir, .readlink = m_readlink,
    .rename = m_rename, .access = m_access, .mkdir = m_mkdir, .mknod = m_mknod, .unlink = m_unlink,
    .rmdir = m_rmdir, .symlink = m_symlink, .link = m_link, .chmod = m_chmod, .chown = m_chown,
    .statfs = m_statfs, .truncate = m_truncate, .utimens = m_utimens,
};

int main(int count, char **words) {
    if (count < 3 || !realpath(words[1], root)) {
        fputs("Usage: mirror FOLDER MOUNTPOINT\n", stderr);
        return 2;
    }
    umask(0);
    words[1] = words[0];
    return fuse_main(count - 1, words + 1, &operations, NULL);
}
