#include "discovery/text_shapes.h"

#include "base/common.h"
#include "discovery/number_shapes.h"
#include "discovery/time_shapes.h"

/* Any outline then fits in a label. */
#define MAX_TEXT_BYTES 40
/* Of an outline's rows, the share that must show a trait. */
#define NOTABLE_SHARE 0.01

static bool has_digit(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (is_digit(text[i]))
            return true;
    return false;
}

/* A label is the kind, the traits and the outline. */
ShapeKind shape_of(const char *text, size_t length, char label[MAX_SHAPE_BYTES])
{
    trim_spaces(&text, &length);
    if (length >= 2 && text[0] == '{' && text[length - 1] == '}')
        return SHAPE_DOCUMENT;
    if (!has_digit(text, length))
        return SHAPE_BLANK;
    if (length > MAX_TEXT_BYTES)
        return SHAPE_OTHER;
    char copy[MAX_TEXT_BYTES + 1] = {0};
    memcpy(copy, text, length);
    Shape shape = {0};
    ShapeKind kind = read_time_shape(copy, &shape) ? SHAPE_TIME : SHAPE_NUMBER;
    if (kind == SHAPE_NUMBER && !read_number_shape(copy, &shape))
        return SHAPE_OTHER;
    label[0] = (char)('a' + kind);
    for (int i = 0; i < TRAIT_COUNT; i++)
        label[1 + i] = (char)('a' + shape.traits[i]);
    memcpy(label + 1 + TRAIT_COUNT, shape.outline, sizeof shape.outline);
    return kind;
}

static const char *outline_of(const ReleasedLabel *shape)
{
    return shape->label + 1 + TRAIT_COUNT;
}

static Evidence gather_evidence(const ReleasedLabel *shapes, int count, const ReleasedLabel *like)
{
    Evidence evidence = {outline_of(like)};
    for (const ReleasedLabel *shape = shapes; shape < shapes + count; shape++) {
        if (shape->label[0] != like->label[0] || strcmp(outline_of(shape), evidence.outline) != 0)
            continue;
        evidence.rows += shape->count;
        for (int i = 0; i < TRAIT_COUNT; i++)
            evidence.counts[i][shape->label[1 + i] - 'a'] += shape->count;
    }
    evidence.notable = NOTABLE_SHARE * evidence.rows;
    return evidence;
}

FoundFormat merge_shapes(const ReleasedLabel *shapes, int count)
{
    Evidence best = {0};
    bool is_time = false;
    for (int i = 0; i < count; i++) {
        check_cancel();
        Evidence evidence = gather_evidence(shapes, count, &shapes[i]);
        if (evidence.rows > best.rows) {
            best = evidence;
            is_time = shapes[i].label[0] == 'a' + SHAPE_TIME;
        }
    }
    if (!best.outline)
        return (FoundFormat){0};
    if (is_time)
        return (FoundFormat){time_pattern(&best), best.rows};
    return (FoundFormat){number_pattern(&best), best.rows, true, are_codes(&best)};
}
