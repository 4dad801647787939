/* A JSON document in the host's memory, with every number kept as it was written. */
#pragma once

#include <stdbool.h>

#define MAX_JSON_BYTES (4 << 20)

typedef enum JsonKind {
    JSON_NULL,
    JSON_BOOLEAN,
    JSON_NUMBER,
    JSON_STRING,
    JSON_ARRAY,
    JSON_OBJECT,
} JsonKind;

typedef struct Json {
    JsonKind kind;
    char *key;  /* of an object's member; never repeated among its siblings */
    char *text; /* of a boolean, number or string */
    struct Json *children;
    int child_count;
} Json;

Json parse_json(const char *source);

/* The readers below take a member of an object, and name its key when they fail. */

/* Fails with "option <key> must be <expectation>" unless the condition holds. */
void require_option(bool condition, const Json *option, const char *expectation);

/* The position of the option's key in `keys`. Fails, suggesting the nearest, if it is not there. */
int option_index(const Json *option, const char *const *keys, int key_count);

bool option_flag(const Json *option);
char *option_text(const Json *option);
/* The bounds are inclusive. */
double option_number(const Json *option, double low, double high);
int option_integer(const Json *option, int low, int high);
