/* Little-endian writing, and reading that fails with FAULT_DAMAGED_MODEL instead of overrunning. */
#pragma once

#include "base/host.h"

typedef struct Writer {
    uint8_t *bytes;
    size_t length, capacity;
} Writer;

typedef struct Reader {
    const uint8_t *next;
    size_t remaining;
} Reader;

void write_bytes(Writer *writer, const void *bytes, size_t length);
/* `width` is 1 to 8 bytes. */
void write_unsigned(Writer *writer, uint64_t value, int width);
void write_float(Writer *writer, float value);
void write_double(Writer *writer, double value);
/* Accepts NULL. */
void write_text(Writer *writer, const char *text);

/* Fails, naming `what` was wrong, unless the condition holds. */
void require_intact(bool condition, const char *what);

const uint8_t *read_bytes(Reader *reader, size_t length);
uint64_t read_unsigned(Reader *reader, int width);
/* Four bytes: a count of at most `limit`, and no more than the bytes left could hold. */
int read_count(Reader *reader, int limit);
float read_float(Reader *reader);
double read_double(Reader *reader);
char *read_optional_text(Reader *reader);
char *read_text(Reader *reader);
