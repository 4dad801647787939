#include "privacy/record.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/bytes.h"
#include "base/common.h"

#define MAX_ENTRY_LENGTH 512
/* A mechanism that repeats one of this many latest entries is counted there. */
#define MERGE_WINDOW 32

void record_mechanism(Record *record, const char *mechanism, const char *purpose, int times,
                      const char *parameters, ...)
{
    char members[MAX_ENTRY_LENGTH];
    int length = snprintf(members, sizeof members, "\"mechanism\":\"%.64s\",\"purpose\":\"%.64s\",",
                          mechanism, purpose);
    va_list arguments;
    va_start(arguments, parameters);
    vsnprintf(members + length, sizeof members - length, parameters, arguments);
    va_end(arguments);

    for (int i = GREATER(record->count - MERGE_WINDOW, 0); i < record->count; i++)
        if (strcmp(record->entries[i].members, members) == 0) {
            record->entries[i].times += times;
            return;
        }
    REALLOCATE(record->entries, record->count + 1);
    record->entries[record->count++] = (RecordEntry){duplicate_text(members), times};
}

char *record_json(const Record *record)
{
    Writer json = {0};
    write_bytes(&json, "[", 1);
    for (int i = 0; i < record->count; i++) {
        char object[MAX_ENTRY_LENGTH + 32];
        write_bytes(&json, object,
                    snprintf(object, sizeof object, "%s{%s,\"times\":%d}", i ? "," : "",
                             record->entries[i].members, record->entries[i].times));
    }
    write_bytes(&json, "]", sizeof "]");
    return (char *)json.bytes;
}
