/*
 * The times of a parent's children, as features and back. The parent holds when they start and how
 * long they go on, as shares of the time that it has left; each child holds its gap from the one
 * before. So children follow their parent, and none drifts past the end of the data.
 *
 * Stored models promise the same rows for the same seed: a change here needs a new format version.
 */
#pragma once

#include <stdbool.h>

#include "base/random.h"

#define WEEKDAYS 7
#define SECONDS_PER_DAY 86400
#define MAX_SHARE_CODE 255
#define MAX_GAP_CODE 127
/* Greater numbers count as this, so that no sum or product of a few of them overflows. */
#define MAX_SCALAR 1e100

/* What a time counts. Stored: never renumber. */
typedef enum Tick {
    TICK_INTEGER, /* such as years */
    TICK_DATE,
    TICK_TIMESTAMP, /* days, with the time of day as a fraction */
    TICK_KIND_COUNT,
} Tick;

typedef struct Timeline {
    int column; /* or NONE, and then nothing else is set */
    Tick tick;
    double begin, end; /* of the data, by noisy counts */
    int lower, upper;  /* dates of the parent between which the children lie; or NONE */
    bool lower_has_clock;
    bool is_regular; /* most children follow one tick after the last, as seasons do */
    int start_feature, span_feature; /* of the parent; the span may be NONE */
    int gap_feature, clock_feature;  /* of the child; or NONE */
    float weekdays[WEEKDAYS];        /* how common each is */
} Timeline;

/* The rows of one table under one parent. Times are NaN where there are none. */
typedef struct Siblings {
    double count, first, last;
} Siblings;

/* The time that a parent leaves for its children. */
typedef struct Window {
    double origin, limit;
} Window;

/* A date or timestamp of the parent, in the timeline's ticks: against integers, it is its year. */
double anchor_time(Tick tick, double days);
/* `parent` is its scalars, or NULL. */
Window timeline_window(const Timeline *timeline, const double *parent);
int weekday_of(double time);

/* Each gives NaN for NULL. */
double encode_start(const Timeline *timeline, Window window, Siblings siblings);
double encode_span(Window window, Siblings siblings);
double encode_gap(const Timeline *timeline, double previous, double time);
double encode_clock(double time);

Siblings decode_siblings(const Timeline *timeline, Window window, double count, double start,
                         double span, Random *random);
double decode_gap(const Timeline *timeline, double code, Random *random);

/* When a child is due. */
typedef struct Moment {
    double day;
    double delay; /* after the row before, if too short for hours of its own; else NaN */
} Moment;

/* Stretches `count` - 1 drawn gaps to lie between the siblings' first and last, on likely days. */
void plan_moments(const Timeline *timeline, Window window, Siblings siblings, double *gaps,
                  int count, Random *random, Moment *moments);

/* The moment at the drawn time of day, but not before `earliest`, the time of the row before. */
double moment_time(const Timeline *timeline, Moment moment, double clock, double earliest,
                   Random *random);
