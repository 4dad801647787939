#include "pg/ledger/publication.h"

#include "catalog/pg_publication.h"
#include "nodes/parsenodes.h"
#include "utils/lsyscache.h"

#include "pg/util/query.h"
#include "pg/util/settings.h"

void require_unpublished_catalog(void)
{
    List *publications = allow_replication ? NIL : GetAllTablesPublications();
    if (publications == NIL)
        return;
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("publication \"%s\" would replicate the catalog of dpsynth",
                   get_publication_name(linitial_oid(publications), false)),
            errdetail("It is FOR ALL TABLES. A subscriber with the extension would get the ledger "
                      "and every model, and one without it would stop."),
            errhint("Publish FOR TABLES IN SCHEMA instead, or have a superuser set "
                    "dpsynth.allow_replication to on."));
}

static bool catalog_is_in_use(void)
{
    return catalog_query("SELECT FROM dpsynth.link_store UNION ALL SELECT FROM dpsynth.model_store "
                         "LIMIT 1",
                         NULL)
               .count > 0;
}

void follow_publication(const Node *statement)
{
    if (IsA(statement, CreatePublicationStmt) &&
        ((const CreatePublicationStmt *)statement)->for_all_tables && catalog_is_in_use())
        require_unpublished_catalog();

    QueryResult deleted = catalog_query(
        "DELETE FROM dpsynth.metric_store WHERE dpsynth.metrics_are_published()", NULL);
    if (deleted.count > 0)
        ereport(NOTICE, errmsg("the recorded metrics of dpsynth were deleted"),
                errdetail("They are exact, so they are not kept while their table is published."),
                errhint("dpsynth_evaluate and dpsynth_report still compute them."));
}
