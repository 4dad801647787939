#include "pg/util/ownership.h"

#include "access/htup_details.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/syscache.h"

static Oid require_ownership(Oid relation)
{
    HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relation));
    if (!HeapTupleIsValid(tuple))
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
                errmsg("relation with OID %u does not exist", relation));
    Form_pg_class class = (Form_pg_class)GETSTRUCT(tuple);
    Oid owner = class->relowner;
    if (!has_privs_of_role(GetUserId(), owner))
        aclcheck_error(ACLCHECK_NOT_OWNER, get_relkind_objtype(class->relkind),
                       NameStr(class->relname));
    ReleaseSysCache(tuple);
    return owner;
}

Oid lock_own_relation(Oid relation, LOCKMODE mode)
{
    /* First so that no stranger queues for the lock, then because the owner may have changed. */
    require_ownership(relation);
    LockRelationOid(relation, mode);
    return require_ownership(relation);
}
