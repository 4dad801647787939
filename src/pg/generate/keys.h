/*
 * Unique values. A row has an ordinal, and the columns of a key spell it as the digits of a number,
 * each in its own base: the count of values that the column can take.
 */
#pragma once

#include "pg/generate/rules.h"

/* Rows take the ordinals in turn, passing over those whose keys break a check. */
typedef struct KeyCursor {
    Rules *rules;
    List *checks; /* the rules about keys alone */
    DecodeOrder order;
    int64 row;
    uint64 ordinal; /* of that row */
    uint64 limit;
    const char *limiting_key;
} KeyCursor;

/* Gives each column of a key its digit, and adds the rules that partial keys need. */
KeyCursor plan_keys(Rules *rules);

/* An error if the keys leave no room for the row. */
uint64 ordinal_of_row(KeyCursor *cursor, int64 row);

/* How many of the first `rows` rows the keys leave room for. */
int64 rows_with_room(KeyCursor *cursor, int64 rows);
