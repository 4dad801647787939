/*
 * How a table of a schema hangs together with the others: its foreign keys, the context that its
 * rows are drawn in, and the rules that tie their values to other rows. All of it is public.
 *
 * Values appear here as scalars: a number in its natural unit, a date or timestamp in days since
 * 2000, any other value as a hash, and NULL as NaN.
 */
#pragma once

#include "model/coding.h"
#include "model/schema.h"
#include "model/timeline.h"

#define MAX_LINKS 64
#define MAX_LINK_COLUMNS 32
#define MAX_TRAITS 4
#define MAX_CONTEXTS 64
#define MAX_PUBLIC_ROWS 1000000
/* Of one table under one parent. */
#define MAX_CHILDREN 1000000

/* A column that a public table lends to the rows that refer to it. */
typedef struct Trait {
    int column;
    Coding coding;
    int feature;
} Trait;

/* Stored: never renumber these enums. */
typedef enum LinkKind {
    LINK_OWNER,     /* leads towards the person */
    LINK_LOOKUP,    /* to a public table */
    LINK_REFERENCE, /* to any other private row */
} LinkKind;

/* What the feature of a link says of the row that it refers to, unless the link is NULL. */
typedef enum Kinship {
    KIN_NONE,
    KIN_NEAR,     /* a lookup repeats the previous sibling's; a reference stays with the person */
    KIN_ANCESTOR, /* a lookup repeats an ancestor's; a reference is to the row's own ancestor */
} Kinship;

/* A foreign key. */
typedef struct Link {
    LinkKind kind;
    int parent; /* a table */
    int width;
    int *columns, *parent_columns;
    int feature; /* a Kinship; or NONE */
    /* A bit for each field that is learnt as a column, and that the parent must then match. */
    uint32_t learnt_fields;
    /* Of a lookup: the nearest ancestor that has a key to the same table, and its column. */
    int ancestor, ancestor_column; /* or NONE */
    int opens, closes; /* of a lookup: dates of the parent between which the time lies; or NONE */
    Trait traits[MAX_TRAITS];
    int trait_count;
    float *popularity; /* of each row of a public parent; NULL if all are alike */
    int popularity_count;
} Link;

typedef enum ContextKind {
    /* The same for all siblings. */
    CONTEXT_ANCESTOR, /* `column` of the ancestor in `table` */
    CONTEXT_SIBLINGS, /* how many rows of `table`, this one or an ancestor's, share the parent */
    CONTEXT_AVERAGE,  /* the parent's `column`, divided among the siblings */
    CONTEXT_PACE,     /* the mean time between the siblings */
    /* Different for each. */
    CONTEXT_TIME,
    CONTEXT_WEEKDAY,
    CONTEXT_PREVIOUS, /* the first feature of `column` in the previous sibling */
    CONTEXT_PART,     /* the row's own `column`, as its parent's total is split */
    CONTEXT_KIND_COUNT,
} ContextKind;

/* A feature whose value is known before the row is drawn. */
typedef struct Context {
    ContextKind kind;
    int table, column; /* or NONE */
    Coding coding;
    double scale; /* if not 0, the feature is the scalar times this, and not its code */
    int feature;
} Context;

typedef enum CrossRuleKind {
    CROSS_PREVIOUS,         /* the previous sibling's value */
    CROSS_ANCESTOR,         /* `source_column` of the ancestor in the table `source` */
    CROSS_LOOKUP,           /* `source_column` of the row that the link `source` refers to */
    CROSS_POSITION,         /* siblings are numbered from 1 */
    CROSS_POSITION_IN_TIME, /* so are siblings of the same time */
    /* These two are worked out last. */
    CROSS_SUM,   /* of `source_column` over the children in the table `source` */
    CROSS_COUNT, /* of the children in the table `source` */
    CROSS_KIND_COUNT,
} CrossRuleKind;

/* A column whose value comes from other rows. */
typedef struct CrossRule {
    CrossRuleKind kind;
    int column;
    int source, source_column; /* or NONE */
    int factor;                /* a column of the row that a copy is multiplied by; or NONE */
    int feature;               /* 1 in the rows that follow the rule; NONE if all do */
    bool is_tentative;         /* while training: it may hold by chance */
} CrossRule;

/* A parent's total that is drawn first, and then split among its children. */
typedef struct Split {
    int total, part; /* columns of the parent and of the child */
    int feature;     /* the part's ratio to the mean part; NONE if nothing is split */
} Split;

/* A unique key that holds a column of a link, or the time. The cascade enforces it. */
typedef struct LinkedKey {
    int width;
    int *columns; /* all that its elements read */
    int element_count;
    char **elements; /* SQL */
    char *predicate; /* SQL for the rows that it covers, or NULL */
    bool nulls_are_equal;
} LinkedKey;

typedef struct Links {
    /* A public table has its rows, and nothing else. */
    bool is_public;
    int public_row_count;
    char **cells; /* [row][column], as text */

    Link *links; /* the owner first, if there is one */
    int link_count;
    int size_feature;   /* the owner's feature that counts its rows here; or NONE */
    double orphan_rate; /* rows whose owner is NULL, for each person */
    Timeline timeline;
    Split split;
    Context *contexts;
    int context_count;
    CrossRule *rules;
    int rule_count;
    LinkedKey *keys;
    int key_count;
} Links;

/* A table's part in the checks and questions below. */
typedef struct LinkedTable {
    const Schema *schema;
    const Links *links;
} LinkedTable;

static inline const Link *owner_link(const Links *links)
{
    return links->link_count > 0 && links->links[0].kind == LINK_OWNER ? links->links : NULL;
}

static inline int owner_table(const Links *links)
{
    return owner_link(links) ? links->links[0].parent : NONE;
}

/* Whether a link of this table stays NULL until all the person's rows have been made. */
static inline bool link_is_late(const Link *link, int table)
{
    return link->parent > table || link->learnt_fields != 0;
}

static inline bool rule_is_late(const CrossRule *rule)
{
    return rule->kind >= CROSS_SUM;
}

/* The rule that gives the column its values, or NULL. */
const CrossRule *rule_of_column(const Links *links, int column);
bool columns_include(const int *columns, int count, int column);
/* Whether the key holds all the columns of the link. */
bool key_covers_link(const LinkedKey *key, const Link *link);
/* Whether a link's field has its value already: learnt, or from the time or an earlier link. */
bool field_is_fixed(const Links *links, const Link *link, int field);

void links_write(Writer *writer, const Links *links, int column_count);
/* The bytes are untrusted, and so is the result until links_check has passed. */
Links *links_read(Reader *reader, int column_count);
/* Fails unless every index in the links of these tables is in range. */
void links_check(const LinkedTable *tables, int table_count);
