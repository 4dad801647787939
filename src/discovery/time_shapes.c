#include "discovery/time_shapes.h"

#include <stdio.h>
#include <strings.h>

#include "base/common.h"

enum {
    ORDER,    /* of a day and a month that are both numbers, before a year */
    UNPADDED, /* bits: a field has one digit */
    FULL_NAME,
    FRACTION, /* its digits */
};
enum {
    MONTH_FIRST = 1,
    DAY_FIRST
};
enum {
    UNPADDED_DATE = 1,
    UNPADDED_HOUR = 2
};

/*
 * Y is a year of four digits and y of two, N a month's name, and A and B a day and a month in
 * either order. M, D and H may lack their leading zero; m, d and h may not. A dash is any
 * separator.
 */
static const char *const DATE_LAYOUTS[] = {
    "Y-M-D", "A-B-Y",   "A-B-y", "D-N-Y", "D-N-y", "N-D-Y", "Y-N-D", "DNY", "Ymdhis",
    "Ymdhi", "YmdThis", "Ymdh",  "Ymd",   "Y-m",   "m-Y",   "N-Y",   "Ym",
};
static const char *const TIME_LAYOUTS[] = {"H:i:s", "H:i"};

static const char *const MONTHS[] = {"january",   "february", "march",    "april",
                                     "may",       "june",     "july",     "august",
                                     "september", "october",  "november", "december"};
static const char *const WEEKDAYS[] = {"monday", "tuesday",  "wednesday", "thursday",
                                       "friday", "saturday", "sunday"};

/* Copied to try a layout, and kept if that fits. */
typedef struct Scanner {
    const char *next;
    Shape shape;
    int first_field; /* the value of A */
} Scanner;

static bool emit(Scanner *scanner, const char *pattern, size_t length)
{
    size_t used = strlen(scanner->shape.outline);
    if (used + length >= MAX_OUTLINE_BYTES)
        return false;
    memcpy(scanner->shape.outline + used, pattern, length);
    return true;
}

static bool emit_text(Scanner *scanner, const char *pattern)
{
    return emit(scanner, pattern, strlen(pattern));
}

/* -1 if there are too few digits. */
static int take_digits(Scanner *scanner, int least, int most)
{
    int value = 0, count = 0;
    for (; count < most && is_digit(*scanner->next); count++)
        value = 10 * value + *scanner->next++ - '0';
    return count >= least ? value : -1;
}

/* `unpadded` is the bit to set if the field has one digit, or 0 if it may not. */
static int take_field(Scanner *scanner, int unpadded)
{
    const char *start = scanner->next;
    int value = take_digits(scanner, unpadded ? 1 : 2, 2);
    if (scanner->next == start + 1)
        scanner->shape.traits[UNPADDED] |= unpadded;
    return value;
}

static bool is_within(int value, int low, int high)
{
    return value >= low && value <= high;
}

/* The name's length, if it is one of the names or their first three letters; else 0. */
static size_t take_name(Scanner *scanner, const char *const *names, int count)
{
    size_t length = 0;
    while (is_letter(scanner->next[length]))
        length++;
    for (int i = 0; i < count; i++) {
        if ((length == 3 || length == strlen(names[i])) &&
            strncasecmp(scanner->next, names[i], length) == 0) {
            scanner->next += length;
            return length;
        }
    }
    return 0;
}

static bool take_month_name(Scanner *scanner)
{
    const char *name = scanner->next;
    size_t length = take_name(scanner, MONTHS, COUNT_OF(MONTHS));
    scanner->shape.traits[FULL_NAME] = length > 3;
    return length && emit_text(scanner, name[0] >= 'a' ? "mon" : name[1] >= 'a' ? "Mon" : "MON");
}

static bool take_separator(Scanner *scanner)
{
    size_t length =
        strncmp(scanner->next, ", ", 2) == 0 ? 2 : LESSER(strspn(scanner->next, "-/. "), 1);
    scanner->next += length;
    return length && emit(scanner, scanner->next - length, length);
}

static bool take_second_field(Scanner *scanner)
{
    int first = scanner->first_field, second = take_field(scanner, UNPADDED_DATE);
    scanner->shape.traits[ORDER] = first > 12 ? DAY_FIRST : second > 12 ? MONTH_FIRST : 0;
    return is_within(first, 1, 31) && is_within(second, 1, first > 12 ? 12 : 31) &&
           emit_text(scanner, "DD");
}

/* Digits with nothing between them are a date only within these centuries. */
static bool take_year(Scanner *scanner, bool is_compact)
{
    int year = take_digits(scanner, 4, 4);
    return (is_within(year, is_compact ? 1900 : 1000, 2100) || year == 2999 || year == 9999) &&
           emit_text(scanner, "YYYY");
}

static bool take_part(Scanner *scanner, const char *part)
{
    switch (*part) {
    case 'Y':
        return take_year(scanner, part[1] == 'm');
    case 'y': /* 1.2.10 is a version */
        return take_digits(scanner, 2, 2) >= 0 && emit_text(scanner, "YY") &&
               !(scanner->shape.traits[UNPADDED] && strchr(scanner->shape.outline, '.'));
    case 'M':
    case 'm':
        return is_within(take_field(scanner, *part == 'M' ? UNPADDED_DATE : 0), 1, 12) &&
               emit_text(scanner, "MM");
    case 'D':
    case 'd':
        return is_within(take_field(scanner, *part == 'D' ? UNPADDED_DATE : 0), 1, 31) &&
               emit_text(scanner, "DD");
    case 'A':
        scanner->first_field = take_field(scanner, UNPADDED_DATE);
        return emit_text(scanner, "MM");
    case 'B':
        return take_second_field(scanner);
    case 'N':
        return take_month_name(scanner);
    case 'H':
    case 'h':
        return is_within(take_field(scanner, *part == 'H' ? UNPADDED_HOUR : 0), 0, 23) &&
               emit_text(scanner, "HH24");
    case 'i':
    case 's':
        return is_within(take_field(scanner, 0), 0, 59) &&
               emit_text(scanner, *part == 'i' ? "MI" : "SS");
    case '-':
        return take_separator(scanner);
    default:
        return *scanner->next++ == *part && emit_text(scanner, *part == 'T' ? "\"T\"" : ":");
    }
}

static bool take_layout(Scanner *scanner, const char *const *layouts, int count)
{
    for (int i = 0; i < count; i++) {
        Scanner trial = *scanner;
        const char *part = layouts[i];
        while (*part && take_part(&trial, part))
            part++;
        if (!*part && !is_digit(*trial.next)) {
            *scanner = trial;
            return true;
        }
    }
    return false;
}

static void take_weekday(Scanner *scanner)
{
    Scanner trial = *scanner;
    size_t length = take_name(&trial, WEEKDAYS, COUNT_OF(WEEKDAYS));
    if (length && emit_text(&trial, length > 3 ? "FMDay" : "Dy") && take_separator(&trial))
        *scanner = trial;
}

static void take_fraction(Scanner *scanner)
{
    if (*scanner->next != '.' || !strstr(scanner->shape.outline, "SS"))
        return;
    const char *start = ++scanner->next;
    take_digits(scanner, 1, 9);
    scanner->shape.traits[FRACTION] = (int)(scanner->next - start);
}

static void take_half_of_day(Scanner *scanner)
{
    const char *half = scanner->next + (*scanner->next == ' ');
    if ((strncasecmp(half, "am", 2) != 0 && strncasecmp(half, "pm", 2) != 0) || is_letter(half[2]))
        return;
    memcpy(strstr(scanner->shape.outline, "HH24"), "HH12", strlen("HH12"));
    emit(scanner, " ", half - scanner->next);
    emit_text(scanner, *half >= 'a' ? "am" : "AM");
    scanner->next = half + 2;
}

/* Z, UTC or +01:00, to the end. It is written back as it stands, after the local time. */
static bool take_zone(Scanner *scanner)
{
    const char *zone = scanner->next, *name = zone + (*zone == ' ');
    size_t length = strlen(name);
    bool is_offset =
        (*name == '+' || *name == '-') && strspn(name + 1, "0123456789:") == length - 1;
    if (!*zone)
        return true;
    return (is_offset || strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == length) && length <= 6 &&
           emit_text(scanner, "\"") && emit_text(scanner, zone) && emit_text(scanner, "\"");
}

static bool take_rest_after_date(Scanner *scanner)
{
    if (strstr(scanner->shape.outline, "HH24"))
        return true;
    return (*scanner->next == 'T' ? take_part(scanner, "T") : take_separator(scanner)) &&
           take_layout(scanner, TIME_LAYOUTS, COUNT_OF(TIME_LAYOUTS));
}

bool read_time_shape(const char *text, Shape *shape)
{
    Scanner scanner = {text};
    take_weekday(&scanner);
    bool has_date = take_layout(&scanner, DATE_LAYOUTS, COUNT_OF(DATE_LAYOUTS));
    if (!has_date || *scanner.next) {
        if (has_date ? !take_rest_after_date(&scanner)
                     : !take_layout(&scanner, TIME_LAYOUTS, COUNT_OF(TIME_LAYOUTS)))
            return false;
        take_fraction(&scanner);
        take_half_of_day(&scanner);
        if (!take_zone(&scanner))
            return false;
    }
    /* 2024.05 and 10.2024 are numbers. */
    if (strcmp(scanner.shape.outline, "YYYY.MM") == 0 ||
        strcmp(scanner.shape.outline, "MM.YYYY") == 0)
        return false;
    *shape = scanner.shape;
    return true;
}

/* Only the first, since the name of a zone may hold the same letters. */
static char *replace_first(char *pattern, const char *old, const char *new)
{
    const char *found = strstr(pattern, old);
    if (!found)
        return pattern;
    char *replaced = allocate(strlen(pattern) + strlen(new) + 1, 1);
    sprintf(replaced, "%.*s%s%s", (int)(found - pattern), pattern, new, found + strlen(old));
    return replaced;
}

static bool shows_unpadded(const Evidence *evidence, int bit)
{
    return evidence->counts[UNPADDED][bit] +
               evidence->counts[UNPADDED][UNPADDED_DATE | UNPADDED_HOUR] >
           evidence->notable;
}

char *time_pattern(const Evidence *evidence)
{
    char *pattern = duplicate_text(evidence->outline);
    const double *order = evidence->counts[ORDER];
    if (order[DAY_FIRST] > order[MONTH_FIRST] ||
        (order[MONTH_FIRST] == 0 && strstr(pattern, "MM.DD.YY"))) {
        char *month = strstr(pattern, "MM"), *day = strstr(pattern, "DD");
        month[0] = month[1] = 'D';
        day[0] = day[1] = 'M';
    }
    if (shows_unpadded(evidence, UNPADDED_DATE))
        pattern = replace_first(replace_first(pattern, "MM", "FMMM"), "DD", "FMDD");
    if (shows_unpadded(evidence, UNPADDED_HOUR))
        pattern = replace_first(pattern, "HH", "FMHH");
    if (greatest_shown(evidence, FULL_NAME)) {
        pattern = replace_first(replace_first(pattern, "Mon", "FMMonth"), "MON", "FMMONTH");
        pattern = replace_first(pattern, "mon", "FMmonth");
    }
    int digits = greatest_shown(evidence, FRACTION);
    char seconds[32];
    sprintf(seconds, digits > 6 ? "SS.FF%d\"%.*s\"" : "SS.FF%d%.*s", LESSER(digits, 6),
            GREATER(digits - 6, 0), "000");
    return digits ? replace_first(pattern, "SS", seconds) : pattern;
}
