/* Small helpers that every layer uses. */
#pragma once

#include <string.h>

#include "base/host.h"

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))
#define CLAMP(value, low, high) LESSER(GREATER(value, low), high)
/* -1, 0 or 1, for qsort. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static inline void *duplicate(const void *block, size_t count, size_t size)
{
    void *copy = allocate(count, size);
    return count ? memcpy(copy, block, count * size) : copy;
}

static inline char *duplicate_text(const char *text)
{
    return duplicate(text, strlen(text) + 1, 1);
}
