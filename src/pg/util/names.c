#include "pg/util/names.h"

#include "catalog/namespace.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"

char *relation_sql_name(Oid relation)
{
    return quote_qualified_identifier(get_namespace_name_or_temp(get_rel_namespace(relation)),
                                      get_rel_name(relation));
}

RangeVar *parse_relation_name(const char *name)
{
    return makeRangeVarFromNameList(textToQualifiedNameList(cstring_to_text(name)));
}
