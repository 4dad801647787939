#include "pg/types/template.h"

#include "base/bytes.h"
#include "base/common.h"

#define MARKS COUNTER CHOICE("") AGAIN

typedef enum PartKind {
    PART_LITERAL,
    PART_COUNTER,
    PART_CHOICE,
    PART_AGAIN,
} PartKind;

struct TemplatePart {
    PartKind kind;
    const char *text;
    uint64 size; /* bytes of a literal; otherwise how many values it has */
};

static TemplatePart read_part(const char **source)
{
    const char *start = *source;
    TemplatePart part = {PART_LITERAL, start, strcspn(start, MARKS)};
    if (part.size > 0) {
        *source += part.size;
    } else if (*start == *COUNTER) {
        int digits = start[1] - 'a' + 1;
        require_intact(digits >= 1 && digits <= MAX_COUNTER_DIGITS, "a placeholder is invalid");
        for (part = (TemplatePart){PART_COUNTER}; digits > 0; digits--)
            part.size = part.size * 10 + 9;
        *source += 2;
    } else if (*start == *AGAIN) {
        part.kind = PART_AGAIN;
        *source += 1;
    } else {
        part = (TemplatePart){PART_CHOICE, start + 1};
        while (part.text[part.size] >= ' ' && part.text[part.size] <= '~')
            part.size++;
        require_intact(part.size > 0 && part.text[part.size] == CHOICE("")[1],
                       "a placeholder is invalid");
        *source += part.size + 2;
    }
    return part;
}

Template template_open(const char *source)
{
    Template template = {ALLOCATE(TemplatePart, strlen(source)), .capacity = 1,
                         .buffer_size = strlen(source) + 1};
    while (*source) {
        TemplatePart part = template.parts[template.part_count++] = read_part(&source);
        if (part.kind == PART_COUNTER)
            template.buffer_size += MAX_COUNTER_DIGITS;
        if (part.kind == PART_AGAIN)
            template.capacity = 1;
        else if (part.kind != PART_LITERAL)
            template.capacity = multiply_capacities(template.capacity, part.size);
    }
    template.buffer = allocate(template.buffer_size, 1);
    return template;
}

/* From the right, so that the last field changes fastest. */
const char *template_fill(const Template *template, uint64 number)
{
    char *start = template->buffer + template->buffer_size - 1;
    uint64 rest = number;
    for (int i = template->part_count - 1; i >= 0; i--) {
        const TemplatePart *part = &template->parts[i];
        switch (part->kind) {
        case PART_LITERAL:
            start -= part->size;
            memcpy(start, part->text, part->size);
            break;
        case PART_COUNTER:
            for (uint64 count = rest % part->size + 1; count > 0; count /= 10)
                *--start = (char)('0' + count % 10);
            rest /= part->size;
            break;
        case PART_CHOICE:
            *--start = part->text[rest % part->size];
            rest /= part->size;
            break;
        case PART_AGAIN:
            rest = number;
        }
    }
    return start;
}

void append_counter(StringInfo source, int digits)
{
    appendStringInfo(source, COUNTER "%c", 'a' + CLAMP(digits, 1, MAX_COUNTER_DIGITS) - 1);
}

void append_choices(StringInfo source, const char *alphabet, int count)
{
    for (int i = 0; i < count; i++)
        appendStringInfo(source, strlen(alphabet) > 1 ? CHOICE("%s") : "%s", alphabet);
}

bool is_literal(const char *text)
{
    return !strpbrk(text, MARKS);
}
