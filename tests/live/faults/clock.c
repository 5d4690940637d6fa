/* Preloaded, it adds the seconds in the file $CLOCK_STEP (one native int64) to the wall clock. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static int (*real)(clockid_t, struct timespec *);
static const volatile int64_t *step;

/* The file is mapped once, so that the clock still works when file handles run out. */
__attribute__((constructor)) static void start(void) {
    int file = open(getenv("CLOCK_STEP"), O_RDONLY);
    step = mmap(NULL, sizeof *step, PROT_READ, MAP_SHARED, file, 0);
    real = dlsym(RTLD_NEXT, "clock_gettime");
    if (step == MAP_FAILED || !real) abort();
    close(file);
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    if (!real) start();
    int result = real(clock, time);
    if (result == 0 && (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE)) time->tv_sec += *step;
    return result;
}
