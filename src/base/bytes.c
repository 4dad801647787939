#include "base/bytes.h"

#include "base/common.h"

#define ABSENT_TEXT UINT32_MAX

void write_bytes(Writer *writer, const void *bytes, size_t length)
{
    if (length == 0)
        return;
    if (writer->length + length > writer->capacity) {
        writer->capacity = 2 * (writer->length + length);
        REALLOCATE(writer->bytes, writer->capacity);
    }
    memcpy(writer->bytes + writer->length, bytes, length);
    writer->length += length;
}

void write_unsigned(Writer *writer, uint64_t value, int width)
{
    uint8_t bytes[sizeof value];
    for (int i = 0; i < width; i++)
        bytes[i] = (uint8_t)(value >> (8 * i));
    write_bytes(writer, bytes, width);
}

void write_float(Writer *writer, float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    write_unsigned(writer, bits, sizeof bits);
}

void write_double(Writer *writer, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    write_unsigned(writer, bits, sizeof bits);
}

void write_text(Writer *writer, const char *text)
{
    write_unsigned(writer, text ? strlen(text) : ABSENT_TEXT, 4);
    if (text)
        write_bytes(writer, text, strlen(text));
}

void require_intact(bool condition, const char *what)
{
    if (!condition)
        fail(FAULT_DAMAGED_MODEL, "Export the model again, or restore it from a backup.",
             "model is damaged: %s", what);
}

const uint8_t *read_bytes(Reader *reader, size_t length)
{
    require_intact(length <= reader->remaining, "it ends too soon");
    const uint8_t *bytes = reader->next;
    reader->next += length;
    reader->remaining -= length;
    return bytes;
}

uint64_t read_unsigned(Reader *reader, int width)
{
    const uint8_t *bytes = read_bytes(reader, width);
    uint64_t value = 0;
    for (int i = 0; i < width; i++)
        value |= (uint64_t)bytes[i] << (8 * i);
    return value;
}

int read_count(Reader *reader, int limit)
{
    uint64_t count = read_unsigned(reader, 4);
    require_intact(count <= (uint64_t)limit && count <= reader->remaining, "a count is too large");
    return (int)count;
}

float read_float(Reader *reader)
{
    uint32_t bits = read_unsigned(reader, sizeof bits);
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

double read_double(Reader *reader)
{
    uint64_t bits = read_unsigned(reader, sizeof bits);
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

char *read_optional_text(Reader *reader)
{
    size_t length = read_unsigned(reader, 4);
    if (length == ABSENT_TEXT)
        return NULL;
    const uint8_t *bytes = read_bytes(reader, length);
    require_intact(!memchr(bytes, 0, length), "a text holds a zero byte");
    return memcpy(allocate(length + 1, 1), bytes, length);
}

char *read_text(Reader *reader)
{
    char *text = read_optional_text(reader);
    require_intact(text, "a text is missing");
    return text;
}
