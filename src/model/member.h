/* A value inside a JSON document, or an element of an array, that is learnt like a column. */
#pragma once

#define MAX_MEMBERS 64
#define MAX_MEMBER_DEPTH 6
/* Between the keys of a path. No key that is learnt holds a control character. */
#define PATH_SEPARATOR "\1"

/* Models store these numbers. */
typedef enum Presence {
    PRESENCE_OPTIONAL, /* without a value, its key is left out */
    PRESENCE_OR_NULL,  /* without a value, it is JSON's null */
    PRESENCE_ALWAYS,
} Presence;

typedef struct Member {
    char *path; /* or an element's text */
    /* "text", "integer", "number", "boolean", "json", or the format of a string. */
    char *kind;
    Presence presence;
} Member;

/* Ascending by path. */
typedef struct Members {
    Member *items;
    int count;
} Members;
