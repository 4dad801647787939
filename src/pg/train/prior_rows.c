#include "pg/train/prior_rows.h"

#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/queryenvironment.h"
#include "utils/tuplestore.h"

#include "base/common.h"
#include "pg/generate/rows.h"
#include "pg/util/attempt.h"
#include "pg/util/names.h"
#include "pg/util/query.h"
#include "pg/util/scan.h"
#include "pg/util/settings.h"
#include "privacy/prior.h"

/* A model gives about this many rows for its largest table, but at most so many times its own. */
#define WANTED_ROWS 300000
#define MAX_SAMPLES 8
/* A larger prior is sampled. */
#define MAX_HELD_KB (80 * 1024)

typedef struct Filling {
    const PriorTable *table;
    Tuplestorestate *store;
    double scale; /* of a model's rows */
} Filling;

static char *stored_name(Oid source)
{
    return psprintf("dpsynth prior %u", source);
}

char *prior_rows_sql(Oid source)
{
    return psprintf("(TABLE %s)", quote_identifier(stored_name(source)));
}

char *prior_table_sql(const SourceTable *table)
{
    char *rows = prior_rows_sql(table->relation);
    return table->is_hidden ? select_units(rows, table->columns->name) : rows;
}

static void put_row(void *context, const Datum *values, const bool *nulls)
{
    const Filling *filling = context;
    tuplestore_putvalues(filling->store, filling->table->columns, (Datum *)values, (bool *)nulls);
}

static void copy_public_table(Filling *filling)
{
    const PriorTable *table = filling->table;
    StringInfo list = makeStringInfo();
    for (int i = 0; i < table->columns->natts; i++) {
        Form_pg_attribute attribute = TupleDescAttr(table->columns, i);
        appendStringInfo(list, "%s%s", i > 0 ? ", " : "",
                         bms_is_member(i, table->shared)
                             ? psprintf("%s::%s", quote_identifier(NameStr(attribute->attname)),
                                        format_type_extended(attribute->atttypid, -1,
                                                             FORMAT_TYPE_TYPEMOD_GIVEN |
                                                                 FORMAT_TYPE_FORCE_QUALIFY))
                             : "NULL");
    }
    char *sql = psprintf("SELECT %s FROM %s", list->data, relation_sql_name(table->relation));
    scan_public(sql, NIL, put_row, filling);
}

static const Model *copy_as_prior(const Model *model)
{
    Model **tables = ALLOCATE(Model *, model->table_count);
    for (int i = 0; i < model->table_count; i++) {
        tables[i] = duplicate(model->tables[i], 1, sizeof(Model));
        tables[i]->tables = tables;
        tables[i]->is_prior = true;
    }
    return tables[model->position];
}

/* Each seed gives at most the model's own number of rows, for which its keys have room. */
static void sample_model(Filling *filling)
{
    const PriorTable *table = filling->table;
    const Model *model = copy_as_prior(table->model);
    Datum *values = ALLOCATE(Datum, table->columns->natts);
    bool *nulls = ALLOCATE(bool, table->columns->natts);
    memset(nulls, true, table->columns->natts);
    MemoryContext memory =
        AllocSetContextCreate(CurrentMemoryContext, "dpsynth row", ALLOCSET_DEFAULT_SIZES);
    /* The persons of two seeds would have the same keys. */
    int samples = model->links ? 1 : (int)CLAMP(filling->scale, 1, MAX_SAMPLES);
    double scale = fmin(filling->scale, 1);
    int64 rows = model->links ? PG_INT64_MAX : llround(scale * (double)model->row_count);
    for (int seed = 0; seed < samples; seed++) {
        RowMaker *maker =
            row_maker_open(model, table->relation, table->columns, table->shared, seed, NULL);
        row_maker_set_scale(maker, scale);
        MemoryContext caller = MemoryContextSwitchTo(memory);
        for (int64 row = 0; row < rows && row_maker_make(maker, row, values, nulls); row++) {
            CHECK_FOR_INTERRUPTS();
            put_row(filling, values, nulls);
            MemoryContextReset(memory);
        }
        MemoryContextSwitchTo(caller);
    }
    MemoryContextDelete(memory);
}

static void fill_stores(void *context)
{
    const Prior *prior = context;
    int64 most_rows = 1;
    ListCell *cell, *stored;
    foreach(cell, prior->tables) {
        const Model *model = ((PriorTable *)lfirst(cell))->model;
        most_rows = Max(most_rows, model ? model->row_count : 0);
    }
    forboth(cell, prior->tables, stored, prior->stored) {
        EphemeralNamedRelation relation = lfirst(stored);
        Filling filling = {lfirst(cell), relation->reldata,
                           (double)WANTED_ROWS / (double)most_rows};
        if (filling.table->shared)
            (filling.table->model ? sample_model : copy_public_table)(&filling);
        relation->md.enrtuples = (double)tuplestore_tuple_count(filling.store);
    }
}

Prior *store_prior_rows(Prior *prior)
{
    if (!prior)
        return NULL;
    ListCell *cell;
    foreach(cell, prior->tables) {
        const PriorTable *table = lfirst(cell);
        EphemeralNamedRelationData stored = {
            {stored_name(table->source), .tupdesc = table->columns,
             .enrtype = ENR_NAMED_TUPLESTORE},
            tuplestore_begin_heap(false, false, maintenance_work_mem / list_length(prior->tables))};
        prior->stored = lappend(prior->stored, duplicate(&stored, 1, sizeof stored));
    }
    if (!prior->is_unasked) {
        fill_stores(prior);
    } else if (!attempt(fill_stores, prior)) {
        free_prior_rows(prior);
        return NULL;
    }
    return prior;
}

Intake *open_prior_intake(Curator *curator)
{
    return intake_open(prior_open(curator), (size_t)Min(MAX_HELD_KB, training_memory_kb) * 1024);
}

void free_prior_rows(const Prior *prior)
{
    ListCell *stored;
    foreach(stored, prior ? prior->stored : NIL)
        tuplestore_end(((EphemeralNamedRelation)lfirst(stored))->reldata);
}
