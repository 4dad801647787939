#include "pg/util/names.h"

#include "catalog/catalog.h"
#include "catalog/namespace.h"
#include "commands/dbcommands.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"

/* Sets these advisory locks apart from those that SQL can take. */
#define NAME_LOCKS 0x646d

char *relation_sql_name(Oid relation)
{
    return quote_qualified_identifier(get_namespace_name_or_temp(get_rel_namespace(relation)),
                                      get_rel_name(relation));
}

char *relation_sql_names(const List *relations)
{
    StringInfo names = makeStringInfo();
    ListCell *cell;
    foreach(cell, relations)
        appendStringInfo(names, "%s%s", names->len ? ", " : "",
                         relation_sql_name(lfirst_oid(cell)));
    return names->data;
}

RangeVar *parse_relation_name(const char *name)
{
    return makeRangeVarFromNameList(textToQualifiedNameList(cstring_to_text(name)));
}

char *parse_namespace_name(const char *name)
{
    List *parts = textToQualifiedNameList(cstring_to_text(name));
    if (list_length(parts) != 1 || IsReservedName(strVal(linitial(parts))))
        ereport(ERROR, errcode(ERRCODE_INVALID_SCHEMA_NAME),
                errmsg("\"%s\" cannot be the name of a schema", name),
                errhint("Give one name, which does not start with \"pg_\"."));
    return strVal(linitial(parts));
}

void reserve_name(Oid namespace, const char *name)
{
    LOCKTAG tag;
    SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, namespace, string_hash(name, NAMEDATALEN), NAME_LOCKS);
    LockAcquire(&tag, ExclusiveLock, false, false);
    AcceptInvalidationMessages();
}

Oid find_creation_namespace(const char *name)
{
    Oid namespace = get_namespace_oid(name, true);
    if (!OidIsValid(namespace) &&
        !DatumGetBool(DirectFunctionCall2(has_database_privilege_id, ObjectIdGetDatum(MyDatabaseId),
                                          CStringGetTextDatum("CREATE"))))
        aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_DATABASE, get_database_name(MyDatabaseId));
    return namespace;
}
