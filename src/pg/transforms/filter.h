/* What `given` asks of one column, and how that becomes conditions on the sampler's features. */
#pragma once

#include "pg/transforms/decoder.h"

typedef struct SpanEnd {
    bool is_set;
    double number;    /* for types that are numbers */
    Datum value;      /* for the rest */
    const char *text; /* as the user wrote it; else NULL */
} SpanEnd;

typedef struct Span {
    SpanEnd low, high;
    bool is_point;
    bool is_met; /* some value of the model has been found to equal the point */
} Span;

/* Allows a value that lies in any of the spans. */
struct Filter {
    ColumnDecoder *column;
    bool allows_null, allows_any_value;
    Span *spans;
    int span_count;
    int sorted_count; /* so many spans come first that are points, ascending and distinct */
    FmgrInfo *equality, *ordering;
    /* If a transform sets it, this judges the row in hand in place of the spans. */
    bool (*holds)(const Filter *filter);
    const Filter *on_part; /* for that function */
};

/* Room for `span_count` spans, and as yet nothing allowed. */
Filter *new_filter(ColumnDecoder *column, int span_count);
/* Allows the numbers in the range, and not NULL. */
Filter *range_filter(ColumnDecoder *column, NumberRange range);
/* Makes a long list of points quick to search. */
void sort_points(Filter *filter);

bool filter_allows(const Filter *filter, Datum value, bool is_null);

static inline bool allows_some_value(const Filter *filter)
{
    return filter->allows_any_value || filter->span_count > 0;
}

/* An open end takes in the infinities, and the upper one NaN too, as PostgreSQL sorts them. */
NumberRange span_range(const Span *span);
/* The smallest range that holds every number that is allowed. */
NumberRange filter_hull(const Filter *filter);

/* Calls the `condition` of the column's transform. */
bool apply_filter(const Filter *filter);

typedef bool (*LabelTest)(const Filter *filter, const char *label);

/* The filter's NULL and numbers, and the labels that pass the test, of one of its column's
 * features. */
Condition feature_condition(const Filter *filter, int slot, LabelTest allows_label);
void add_condition(Decoder *decoder, Condition condition);
/* The range of the numbers, NaN apart, that the conditions so far leave to a column's feature. */
NumberRange feature_extent(const ColumnDecoder *column, int slot);
/* For a feature that holds the column's own value. */
void condition_value(const Filter *filter, int slot);
/* For a feature that is NULL where the column is. */
void condition_presence(const Filter *filter, int slot);

/*
 * A slip in one value of a list would otherwise go unnoticed. Call it once the filter has judged
 * all the column's labels. `domain` has its numbers, or is NULL.
 */
void require_points_met(const Filter *filter, const Domain *domain);

_Noreturn void refuse_filter(const Filter *filter, const char *problem, const char *hint);
/* No row meets the conditions. */
_Noreturn void refuse_given(void);
