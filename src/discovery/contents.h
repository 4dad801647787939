/*
 * What columns hold, whatever their types say: dates or numbers as text, documents, sets, or
 * identifiers. A cheap look at every candidate picks the few that get a closer one.
 */
#pragma once

#include "discovery/members.h"
#include "discovery/text_shapes.h"

/* A candidate's features. Each holds one cell for each row, so each is counted like any other. */
enum {
    PROBE_FINGERPRINT, /* fingerprint_cell of the value */
    PROBE_SHAPE,       /* a private label: the value's shape, or the list of a document's members */
    /* A private label for one member or element; for an integer, the fingerprint of its block. */
    PROBE_DETAIL,
};

/* January 1900. */
#define LEAST_INTEGER_DATE 190001
/* Integers that are unique and lie this close together were not drawn independently. */
#define ID_BLOCK 8

typedef enum ProbedType {
    PROBED_TEXT,
    PROBED_INTEGER,
    PROBED_DOCUMENT,
    PROBED_ARRAY,
    PROBED_OTHER,
} ProbedType;

typedef struct Candidate {
    ProbedType type;
    const int *features;
    bool may_have_format, may_be_document, may_be_key;
    bool is_named_like_key, is_named_like_code;

    /* What was found. */
    char *format;
    bool has_only_format; /* no notable share of its values is anything else */
    bool is_key, is_document;
    Members members;
} Candidate;

/* Equal for equal values, and seldom for others. */
static inline Cell fingerprint_cell(uint64_t hash, ShapeKind kind)
{
    return (Cell){.key = hash >> 4 << 3 | kind};
}

/*
 * Spends little of the curator's budget unless something turns up. `label_threshold` is about how
 * many rows a value will need to be released as a category.
 */
void discover_contents(Curator *curator, Candidate *candidates, int count, double label_threshold);
