#include "pg/train/source.h"

#include "lib/stringinfo.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "pg/store/relation.h"
#include "pg/train/prior_rows.h"
#include "pg/transforms/encoder.h"
#include "pg/util/pinned.h"
#include "pg/util/query.h"
#include "pg/util/remote.h"
#include "pg/util/scan.h"
#include "pg/util/settings.h"

typedef struct SourceReader {
    RowEncoder *encoder;
    Intake *intake;
    bool has_units; /* if so, the unit's number and value precede the encoder's inputs */
    int64 unit_number;
} SourceReader;

void lock_source(Oid source)
{
    LockRelationOid(source, AccessShareLock);
    if (!get_rel_name(source))
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE), errmsg("the source does not exist"),
                errhint("It may have been dropped."));
}

static char *select_inputs(const RowEncoder *encoder, const char *name, const char *unit)
{
    StringInfo inputs = makeStringInfo();
    ListCell *input;
    foreach(input, row_encoder_inputs(encoder))
        appendStringInfo(inputs, "%s%s AS input", inputs->len || unit ? ", " : "",
                         (char *)lfirst(input));
    if (!unit)
        return psprintf("SELECT %s FROM %s", inputs->data, name);

    /*
     * Ranking leaves equality to the column's type and collation, and makes the NULLs one unit.
     * OFFSET keeps the sort here: foreign servers that collate differently would split a unit.
     */
    return psprintf("SELECT pg_catalog.dense_rank() OVER (ORDER BY source.unit), source.* "
                    "FROM (SELECT %s%s FROM %s OFFSET 0) AS source (unit)",
                    quote_identifier(unit), inputs->data, name);
}

/* The executor checks rights, opens every relation and reaches foreign servers before any row. */
void check_source_readable(const Schema *schema, Oid source, const char *unit)
{
    int level = pin_settings();
    char *sql = select_inputs(row_encoder_open(schema, source), relation_sql_name(source), unit);
    run_query(psprintf("%s LIMIT 0", sql), NULL);
    check_foreign_scans(sql);
    unpin_settings(level);
}

static void read_row(void *context, const Datum *values, const bool *nulls)
{
    SourceReader *reader = context;
    int first_input = 0;
    if (!reader->has_units) {
        intake_start_unit(reader->intake);
    } else {
        if (DatumGetInt64(values[0]) != reader->unit_number)
            intake_start_unit(reader->intake);
        reader->unit_number = DatumGetInt64(values[0]);
        first_input = 2;
    }
    Cell *cells = intake_next_row(reader->intake);
    if (cells)
        row_encoder_encode(reader->encoder, values + first_input, nulls + first_input,
                           reader->intake, cells);
}

void read_source(Curator *curator, const Schema *schema, Oid source, const char *unit)
{
    int level = pin_settings();
    SourceReader reader = {
        .encoder = row_encoder_open(schema, source),
        .intake = intake_open(curator, (size_t)training_memory_kb * 1024),
        .has_units = unit != NULL,
    };
    scan_query(select_inputs(reader.encoder, relation_sql_name(source), unit), read_row, &reader);
    unpin_settings(level);
    intake_close(reader.intake);
}

void read_prior(Curator *curator, const Schema *schema, Oid source, const Prior *prior)
{
    int level = pin_settings();
    SourceReader reader = {row_encoder_open(schema, source), open_prior_intake(curator)};
    char *rows = psprintf("%s AS prior", prior_rows_sql(source));
    scan_public(select_inputs(reader.encoder, rows, NULL), prior->stored, read_row, &reader);
    unpin_settings(level);
    intake_close(reader.intake);
}
