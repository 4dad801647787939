#include "discovery/number_shapes.h"

#include <stdio.h>

#include "base/common.h"

enum {
    POINT, /* the position of the decimal mark in MARKS, from 1; 0 for none */
    GROUP, /* likewise for the mark between thousands */
    DECIMALS,
    WIDTH, /* of a text that is only digits */
};

static const char MARKS[] = ".,' ";
#define DIGITS "0123456789"
#define MAX_WHOLE_DIGITS 15
#define MAX_AFFIX_BYTES 8
#define MIN_CODE_WIDTH 5

static int position_of_mark(char mark)
{
    return (int)(strchr(MARKS, mark) - MARKS) + 1;
}

/* A currency: "$", "R$", "€ " or "USD ". Other letters begin an identifier, as in "A17". */
static bool is_prefix(const char *text, size_t length)
{
    size_t capitals = strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    if (length == 0 || (capitals == 3 && length == 4 && text[3] == ' '))
        return true;
    bool is_symbol = text[capitals] == '$' || (capitals == 0 && (*text & 0x80));
    return is_symbol && length <= 4 && strcspn(text, "#.,") >= length;
}

/* A unit: "%", " kg" or " €". */
static bool is_suffix(const char *text)
{
    return strlen(text) <= MAX_AFFIX_BYTES && !strpbrk(text, DIGITS "#.,-");
}

/* A lone point before three digits is taken for a decimal mark, and a lone comma is not. */
static const char *take_groups(const char *next, Shape *shape, size_t *digits)
{
    char mark = *next;
    if (!mark || !strchr(MARKS, mark) || *digits > 3 || next[-(int)*digits] == '0')
        return next;
    const char *end = next;
    while (*end == mark && strspn(end + 1, DIGITS) == 3)
        end += 4;
    if (end == next || (mark == '.' && end == next + 4 && *end != ','))
        return next;
    shape->traits[GROUP] = position_of_mark(mark);
    *digits += (size_t)(end - next) / 4 * 3;
    return end;
}

bool read_number_shape(const char *text, Shape *shape)
{
    const char *prefix = text + (*text == '-');
    size_t prefix_length = strcspn(prefix, DIGITS "-");
    const char *next = prefix + prefix_length;
    next += prefix == text && *next == '-';
    size_t digits = strspn(next, DIGITS);
    /* Leading zeros mark a code. */
    if (!is_prefix(prefix, prefix_length) || digits == 0 || (digits > 1 && *next == '0'))
        return false;
    next = take_groups(next + digits, shape, &digits);
    if ((*next == '.' || *next == ',') && is_digit(next[1])) {
        size_t decimals = strspn(next + 1, DIGITS);
        shape->traits[POINT] = position_of_mark(*next);
        shape->traits[DECIMALS] = (int)LESSER(decimals, TRAIT_VALUES - 1);
        next += 1 + decimals;
    }
    if (digits > MAX_WHOLE_DIGITS || !is_suffix(next))
        return false;
    shape->traits[WIDTH] = digits == strlen(text) ? (int)digits : 0;
    sprintf(shape->outline, "%.*s#%s", (int)prefix_length, prefix, next);
    return true;
}

/* 0 if no row has one. */
static char commonest_mark(const Evidence *evidence, int trait, char other_than)
{
    char mark = 0;
    double most = 0;
    for (int i = 0; MARKS[i]; i++) {
        if (evidence->counts[trait][i + 1] > most && MARKS[i] != other_than) {
            most = evidence->counts[trait][i + 1];
            mark = MARKS[i];
        }
    }
    return mark;
}

char *number_pattern(const Evidence *evidence)
{
    int most = greatest_shown(evidence, DECIMALS), least = 0;
    while (least < most && evidence->counts[DECIMALS][least] <= evidence->notable)
        least++;
    char point = commonest_mark(evidence, POINT, 0);
    char group = commonest_mark(evidence, GROUP, point);
    const char *number = strchr(evidence->outline, '#');
    char *pattern = allocate(MAX_OUTLINE_BYTES + TRAIT_VALUES + sizeof "#,##0.", 1), *end = pattern;
    end += sprintf(end, "%.*s#", (int)(number - evidence->outline), evidence->outline);
    end += group ? sprintf(end, "%c##0", group) : sprintf(end, "0");
    if (most > 0)
        *end++ = point;
    for (int i = 0; i < most; i++)
        *end++ = i < least ? '0' : '#';
    strcpy(end, number + 1);
    return pattern;
}

bool are_codes(const Evidence *evidence)
{
    for (int width = MIN_CODE_WIDTH; width < TRAIT_VALUES; width++)
        if (evidence->counts[WIDTH][width] >= evidence->rows - evidence->notable)
            return true;
    return false;
}
