/* Text for an HTML page. Everything that a user wrote must go through `escaped` or `shortened`. */
#pragma once

#include "postgres.h"

#include "lib/stringinfo.h"
#include "nodes/pg_list.h"

#define put appendStringInfo

/* In plain ASCII, so that the page is right in any client encoding. Safe in attributes too. */
char *escaped(const char *text);
/* The same, cut to this many characters with an ellipsis. */
char *shortened(const char *text, int characters);

/* Each gives a dash for NaN. */
char *as_percent(double share);
char *as_decimal(double number);
char *as_count(double count);
/* Three or four digits, with k, M or B. */
char *as_compact(double number);

/* Such as "1 row" or "2 rows". */
char *counted(int count, const char *noun);
/* Users' names in bold, and how many more there are. */
char *name_list(const List *names, int limit);

typedef struct Verdict {
    const char *css_class, *word;
} Verdict;

char *pill(Verdict verdict);

/* `title` is user text; the rest is markup. */
void open_page(StringInfo page, const char *title);
void close_page(StringInfo page);
void open_section(StringInfo page, const char *anchor, const char *heading,
                  const char *introduction);
void close_section(StringInfo page);
