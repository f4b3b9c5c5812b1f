// libopapi.so, which must never share a process with the split operator libraries. It needs no other library.
#include <cstdio>
#include <cstdlib>

__attribute__((constructor)) static void on_load() {
    const char* folder = getenv("CANN_STANDIN_FOLDER");
    if (!folder) return;
    char path[4096];
    snprintf(path, sizeof path, "%s/violations", folder);
    if (FILE* file = fopen(path, "a")) {
        fputs("libopapi.so: wrong library: it was loaded although the split libraries exist\n", file);
        fclose(file);
    }
}
