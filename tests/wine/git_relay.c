/* The git.exe of `make wine`, where there is no Git for Windows. It runs Linux's git.
 *
 * Wine gives a Linux program none of its pipes, so the streams go through files.
 * It is in C because the tests start git thousands of times, and Python starts slowly there.
 */

#include <direct.h>
#include <fcntl.h>
#include <io.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

/* Nothing is freed: the process is short. */
static char *format(const char *shape, ...) {
    char *text;
    va_list values;
    va_start(values, shape);
    if (vasprintf(&text, shape, values) < 0) abort();
    va_end(values);
    return text;
}

static char *utf8(const wchar_t *wide) {
    int size = WideCharToMultiByte(CP_UTF8, 0, wide, -1, NULL, 0, NULL, NULL);
    char *text = calloc(size + 1, 1);
    WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, size, NULL, NULL);
    return text;
}

static int starts(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

static char *replaced(const char *text, const char *old, const char *new) {
    const char *at = strstr(text, old);
    if (!at) return strdup(text);
    return format("%.*s%s%s", (int)(at - text), text, new, replaced(at + strlen(old), old, new));
}

/* As one word for sh. Wine's drive Z: is Linux's root, and C: is a folder of its own. */
static char *for_linux(const char *given) {
    char *drive_c = format("%s/../prefix/drive_c/", utf8(_wgetenv(L"RELAY_FOLDER")));
    char *text = replaced(replaced(given, "C:\\", drive_c), "Z:\\", "Z:/");
    char *at = strstr(text, "Z:/");
    if (at) text = format("%.*s%s", (int)(at - text), text, replaced(at + 2, "\\", "/"));
    return format("'%s'", replaced(text, "'", "'\\''"));
}

static void copy(int from, int to) {
    static char part[65536];
    _setmode(from, _O_BINARY);
    _setmode(to, _O_BINARY);
    for (int size; (size = _read(from, part, sizeof part)) > 0;) _write(to, part, size);
}

int wmain(int count, wchar_t **words, wchar_t **environment) {
    static const char *passed[] = {"GIT_", "HERDBOOK_", "XDG_", "LC_", "LANG"};
    char *before = "", *variables = "", *arguments = "", *streams = "";
    for (; *environment; environment++) {
        char *variable = utf8(*environment);
        for (int n = 0; n < ARRAYSIZE(passed); n++)
            if (starts(variable, passed[n]))
                variables = format("%s %s", variables, for_linux(variable));
    }
    for (int n = 1; n < count; n++) {
        char *word = utf8(words[n]);
        arguments = format("%s %s", arguments, for_linux(word));
        /* To Git for Windows, any script may be run. */
        if (starts(word, "core.hooksPath="))
            before = format("%schmod -f +x %s/*; ", before, for_linux(strchr(word, '=') + 1));
    }
    wchar_t paths[3][MAX_PATH];
    for (int n = 0; n < 3; n++) {
        if (!GetTempFileNameW(_wgetenv(L"RELAY_FOLDER"), L"git", 0, paths[n])) abort();
        streams = format("%s %d%c%s", streams, n, n ? '>' : '<', for_linux(utf8(paths[n])));
    }
    int input = _wopen(paths[0], _O_WRONLY);
    if (!_isatty(0)) copy(0, input);
    _close(input);

    /* Wine keeps HOME from Windows programs. To Linux's git, `Z:` would be the name of a host. */
    char *script = format(
        "%scd %s && env -i PATH=/usr/local/bin:/usr/bin:/bin%s HOME=%s GIT_ALLOW_PROTOCOL=file "
        "git -c url./.insteadOf=Z:/ -c core.fileMode=false%s%s",
        before, for_linux(utf8(_wgetcwd(NULL, 0))), variables,
        for_linux(utf8(_wgetenv(L"USERPROFILE"))), arguments, streams);
    int (*spawn)(char **, int) =
        (void *)GetProcAddress(GetModuleHandleW(L"ntdll"), "__wine_unix_spawnvp");
    int status = spawn((char *[]){"/bin/sh", "-c", script, NULL}, 1);

    for (int n = 1; n < 3; n++) {
        int output = _wopen(paths[n], _O_RDONLY);
        copy(output, n);
        _close(output);
    }
    for (int n = 0; n < 3; n++) _wunlink(paths[n]);
    return status;
}
