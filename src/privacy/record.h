/* The public list of the mechanisms that ran. */
#pragma once

typedef struct RecordEntry {
    char *members; /* of a JSON object */
    int times;
} RecordEntry;

typedef struct Record {
    RecordEntry *entries;
    int count;
} Record;

/* `parameters` formats JSON members. Neither name may need escaping. */
void record_mechanism(Record *record, const char *mechanism, const char *purpose, int times,
                      const char *parameters, ...) __attribute__((format(printf, 5, 6)));

char *record_json(const Record *record);
