#include "pg/util/version.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_extension.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"

bool catalog_is_updated(void)
{
    Relation extensions = table_open(ExtensionRelationId, AccessShareLock);
    ScanKeyData key;
    ScanKeyInit(&key, Anum_pg_extension_extname, BTEqualStrategyNumber, F_NAMEEQ,
                CStringGetDatum("dpsynth"));
    SysScanDesc scan = systable_beginscan(extensions, ExtensionNameIndexId, true, NULL, 1, &key);
    HeapTuple row = systable_getnext(scan);
    bool is_null;
    bool is_updated =
        !row || strcmp(TextDatumGetCString(heap_getattr(row, Anum_pg_extension_extversion,
                                                        RelationGetDescr(extensions), &is_null)),
                       EXTENSION_VERSION) == 0;
    systable_endscan(scan);
    table_close(extensions, AccessShareLock);
    return is_updated;
}

void require_updated_catalog(void)
{
    if (!catalog_is_updated())
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("extension \"dpsynth\" must be updated to version %s in this database",
                       EXTENSION_VERSION),
                errhint(UPDATE_HINT));
}
