/*
 * The frequent members of documents, and elements of arrays.
 *
 * A row must count once, however many members it has. So it gives two labels: one member, picked by
 * the document's hash, and the list of all. The first finds the members of documents that vary, and
 * the second those of documents that do not.
 */
#pragma once

#include "model/member.h"
#include "privacy/histograms.h"

/* A member's label is its path, KIND_MARK and a LeafKind; a lone string's may add its shape. */
#define KIND_MARK "\2"
/* After each member in a list. */
#define MEMBER_END "\3"

typedef enum LeafKind {
    LEAF_TEXT = 'a',
    LEAF_INTEGER,
    LEAF_NUMBER,
    LEAF_BOOLEAN,
    LEAF_JSON, /* an array, or an object that is not looked into */
    LEAF_NULL,
} LeafKind;

Members merge_members(ReleasedLabels singles, ReleasedLabels lists, double documents);
Members merge_elements(ReleasedLabels singles);
