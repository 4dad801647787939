/*
 * What the server-free code needs from the program it is linked into. pg/host.c provides it inside
 * PostgreSQL, test/support/host.c elsewhere.
 *
 * Any of these may jump out of the caller. The host then reclaims all memory and spools, so no code
 * needs a clean-up path. None may be called from a parallel_for task.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum Fault {
    FAULT_INVALID_ARGUMENT,
    FAULT_LIMIT_EXCEEDED,
    FAULT_DAMAGED_MODEL,
    FAULT_MISSING_LIBRARY,
    FAULT_OUT_OF_MEMORY,
    FAULT_INTERNAL,
} Fault;

/* Raises an error. `hint` may be NULL. No message may hold a value of a real row. */
_Noreturn void fail(Fault fault, const char *hint, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Zeroed memory; never NULL. */
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull));
/* Resizes a block, or makes one from NULL. New bytes are undefined. */
void *reallocate(void *block, size_t count, size_t size) __attribute__((returns_nonnull));
/* For large or short-lived blocks; the rest can be left to the host. Accepts NULL. */
void deallocate(void *block);

#define ALLOCATE(type, count) ((type *)allocate((count), sizeof(type)))
#define REALLOCATE(block, count) ((block) = reallocate((block), (count), sizeof(*(block))))

/* Cheap. Call it at least every few tens of milliseconds. */
void check_cancel(void);

/* Cheap, and checks for cancel too. `fraction` is of the whole training, and must be public. */
void report_progress(const char *stage, double fraction);

/* Bytes from the operating system's cryptographic generator. */
void strong_random(void *bytes, size_t length);

/* A temporary file, written once and then read from the start any number of times. */
typedef struct Spool Spool;
Spool *spool_open(void);
void spool_write(Spool *spool, const void *bytes, size_t length);
void spool_rewind(Spool *spool);
/* False at the end of the file. */
bool spool_read(Spool *spool, void *bytes, size_t length);
void spool_close(Spool *spool);
