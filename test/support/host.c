#include "support/host.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "base/random.h"

typedef struct Block {
    LIST_ENTRY(Block) link;
    max_align_t payload[];
} Block;

static LIST_HEAD(, Block) blocks;
static jmp_buf *catcher;
static Failure failure;
static Random entropy;

void fail(Fault fault, const char *hint, const char *format, ...)
{
    failure = (Failure){.raised = true, .fault = fault};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(failure.message, sizeof failure.message, format, arguments);
    va_end(arguments);
    snprintf(failure.hint, sizeof failure.hint, "%s", hint ? hint : "");
    if (catcher)
        longjmp(*catcher, 1);
    fprintf(stderr, "uncaught failure: %s\n", failure.message);
    abort();
}

Failure catch_failure(void (*body)(void *), void *argument)
{
    jmp_buf here;
    jmp_buf *outer = catcher;
    catcher = &here;
    if (setjmp(here) == 0) {
        body(argument);
        failure = (Failure){0};
    }
    catcher = outer;
    return failure;
}

void *reallocate(void *payload, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2)
        fail(FAULT_LIMIT_EXCEEDED, NULL, "allocation is too large");
    Block *block = payload ? (Block *)payload - 1 : NULL;
    if (block)
        LIST_REMOVE(block, link);
    block = realloc(block, sizeof(Block) + bytes);
    if (!block)
        abort();
    LIST_INSERT_HEAD(&blocks, block, link);
    return block->payload;
}

void *allocate(size_t count, size_t size)
{
    return memset(reallocate(NULL, count, size), 0, count * size);
}

void deallocate(void *payload)
{
    if (!payload)
        return;
    Block *block = (Block *)payload - 1;
    LIST_REMOVE(block, link);
    free(block);
}

void release_all(void)
{
    for (Block *block = LIST_FIRST(&blocks), *next; block; block = next) {
        next = LIST_NEXT(block, link);
        free(block);
    }
    LIST_INIT(&blocks);
}

void check_cancel(void)
{
}

void report_progress(const char *stage, double fraction)
{
}

void seed_strong_random(uint64_t seed)
{
    entropy.state = seed;
}

void strong_random(void *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        ((uint8_t *)bytes)[i] = (uint8_t)random_bits(&entropy);
}

struct Spool {
    uint8_t *bytes;
    size_t length, capacity, position;
};

Spool *spool_open(void)
{
    return ALLOCATE(Spool, 1);
}

void spool_write(Spool *spool, const void *bytes, size_t length)
{
    if (spool->length + length >= spool->capacity) {
        spool->capacity = 2 * (spool->length + length) + 1;
        REALLOCATE(spool->bytes, spool->capacity);
    }
    memcpy(spool->bytes + spool->length, bytes, length);
    spool->length += length;
}

void spool_rewind(Spool *spool)
{
    spool->position = 0;
}

bool spool_read(Spool *spool, void *bytes, size_t length)
{
    if (spool->position + length > spool->length)
        return false;
    memcpy(bytes, spool->bytes + spool->position, length);
    spool->position += length;
    return true;
}

void spool_close(Spool *spool)
{
    deallocate(spool->bytes);
    deallocate(spool);
}
