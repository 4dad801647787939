#include "pg/types/documents.h"

#include "access/detoast.h"

#include "model/member.h"
#include "pg/util/attempt.h"

#define MAX_DOCUMENT_BYTES (1 << 20)
/* The parser recurses, and running out of stack is not an error that blames the input. */
#define MAX_NESTING 200

static bool nests_deeply(const char *source)
{
    int depth = 0;
    for (bool is_quoted = false; *source && depth <= MAX_NESTING; source++) {
        if (is_quoted && *source == '\\' && source[1])
            source++;
        else if (*source == '"')
            is_quoted = !is_quoted;
        else if (!is_quoted)
            depth += (*source == '{' || *source == '[') - (*source == '}' || *source == ']');
    }
    return depth > MAX_NESTING;
}

static void parse_document(void *datum)
{
    *(Datum *)datum = DirectFunctionCall1(jsonb_in, *(Datum *)datum);
}

JsonbContainer *read_document(const ColumnType *type, Datum value)
{
    if (toast_raw_datum_size(value) > MAX_DOCUMENT_BYTES)
        return NULL;
    if (type->base != JSONBOID) {
        const char *source = TextDatumGetCString(value);
        value = CStringGetDatum(source);
        if (source[strspn(source, " \t\r\n")] != '{' || nests_deeply(source) ||
            !attempt(parse_document, &value))
            return NULL;
    }
    Jsonb *document = DatumGetJsonbP(value);
    return JB_ROOT_IS_OBJECT(document) ? &document->root : NULL;
}

JsonbValue *find_member(JsonbContainer *document, const char *path)
{
    for (;;) {
        int length = (int)strcspn(path, PATH_SEPARATOR);
        JsonbValue *value = getKeyJsonValueFromContainer(document, path, length, NULL);
        if (!value || !path[length])
            return value;
        if (value->type != jbvBinary || !JsonContainerIsObject(value->val.binary.data))
            return NULL;
        document = value->val.binary.data;
        path += length + 1;
    }
}
