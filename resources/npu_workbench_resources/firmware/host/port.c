/* This computer as a board. The wire is standard input and output, and the signal is stored. */
#define _POSIX_C_SOURCE 200809L

#include "port.h"

#include <stdio.h>
#include <stdlib.h>

#include "stimulus.h"

#define TICKS_PER_SECOND 100000000
#define TICKS_PER_MILLISECOND (TICKS_PER_SECOND / 1000)

#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#include <windows.h>

static void use_binary_streams(void)
{
    _setmode(_fileno(stdin), _O_BINARY);
    _setmode(_fileno(stdout), _O_BINARY);
}

static uint64_t clock_ticks(void)
{
    LARGE_INTEGER count, rate;
    QueryPerformanceCounter(&count);
    QueryPerformanceFrequency(&rate);
    const int64_t seconds = count.QuadPart / rate.QuadPart, rest = count.QuadPart % rate.QuadPart;
    return (uint64_t)(seconds * TICKS_PER_SECOND + rest * TICKS_PER_SECOND / rate.QuadPart);
}

/* A closed pipe counts as input, so that the read finds its end. */
static int has_input(int milliseconds)
{
    DWORD waiting = 0;
    if (!PeekNamedPipe(GetStdHandle(STD_INPUT_HANDLE), NULL, 0, NULL, &waiting, NULL) || waiting) {
        return 1;
    }
    Sleep(milliseconds > 0);
    return 0;
}
#else
#include <poll.h>
#include <time.h>
#include <unistd.h>

static void use_binary_streams(void)
{
}

static uint64_t clock_ticks(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * TICKS_PER_SECOND + time.tv_nsec / (1000000000 / TICKS_PER_SECOND);
}

static int has_input(int milliseconds)
{
    struct pollfd input = {.fd = 0, .events = POLLIN};
    return poll(&input, 1, milliseconds) > 0;
}
#endif

static uint64_t start;

port_facts port_start(void)
{
    use_binary_streams();
    start = clock_ticks();
    return (port_facts){"this computer", WB_CLOCK_HOST, TICKS_PER_SECOND, TICKS_PER_SECOND / 4, 0};
}

uint32_t port_ticks(void)
{
    return (uint32_t)(clock_ticks() - start);
}

void port_put(uint_least8_t byte)
{
    if (putchar(byte) == EOF || (byte == 0 && fflush(stdout) == EOF)) {
        exit(0);
    }
}

int port_get(void)
{
    static unsigned char received[4096];
    static int count, next;
    if (next == count) {
        if (!has_input(0)) {
            return -1;
        }
        next = 0;
        count = (int)read(0, received, sizeof received);
        if (count <= 0) {
            exit(0);
        }
    }
    return received[next++];
}

void port_idle(uint32_t ticks)
{
    has_input((int)(ticks / TICKS_PER_MILLISECOND) + 1);
}

void port_sample(float *inputs)
{
    stimulus_next(inputs);
}

void port_output(const float *outputs)
{
    (void)outputs;
}
