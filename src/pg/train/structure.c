#include "pg/train/structure.h"

#include "utils/guc.h"

#include "base/common.h"
#include "discovery/discover.h"
#include "pg/expr/row.h"
#include "pg/transforms/encoder.h"
#include "pg/types/zones.h"
#include "pg/util/query.h"
#include "pg/util/settings.h"

/* A larger table is sampled: these rows are enough to tell any rule that matters. */
#define DISCOVERY_MEMORY_KB (64 * 1024)

static ScaleKind scale_of(const NumberFormat *format)
{
    if (!is_number(format))
        return SCALE_LABEL;
    if (is_calendar(format))
        return format->type == DATEOID ? SCALE_DATE : SCALE_TIMESTAMP;
    if (!format->step_microseconds)
        return SCALE_AMOUNT;
    return format->type == INTERVALOID ? SCALE_INTERVAL
           : format->type == TIMEOID   ? SCALE_TIME
                                       : SCALE_ZONED_TIME;
}

static double offset_at(const void *rules, double moment)
{
    return zone_offset(rules, moment);
}

static Zone open_zone(const char *name)
{
    pg_tz *rules = find_time_zone(name);
    return (Zone){pg_get_timezone_name(rules), rules, offset_at};
}

/* Besides the session's zone, a populous one for each common offset and rule of summer time. */
static void list_zones(ColumnTraits *traits, const char *stated, const char *session)
{
    static const char *const OTHERS[] = {"America/Los_Angeles",
                                         "America/Denver",
                                         "America/Chicago",
                                         "America/New_York",
                                         "America/Phoenix",
                                         "America/Bogota",
                                         "America/Sao_Paulo",
                                         "Europe/London",
                                         "Europe/Berlin",
                                         "Europe/Athens",
                                         "UTC",
                                         "Europe/Moscow",
                                         "Asia/Kolkata",
                                         "Asia/Shanghai",
                                         "Asia/Tokyo",
                                         "Australia/Sydney",
                                         "Pacific/Auckland"};
    Zone *zones = ALLOCATE(Zone, 1 + COUNT_OF(OTHERS));
    zones[traits->zone_count++] = open_zone(stated ? stated : session);
    for (int i = 0; !stated && i < COUNT_OF(OTHERS); i++)
        zones[traits->zone_count++] = open_zone(OTHERS[i]);
    traits->zones = zones;
}

/* A part follows the options of the column that it is a part of. */
static const ColumnOptions *options_of(const Schema *schema, const Options *options, int index)
{
    while (schema->columns[index].is_part)
        index = schema->columns[index].whole;
    return column_options(options, schema->columns[index].name);
}

static ColumnTraits *describe_traits(const Schema *schema, Oid source, const Options *options)
{
    ColumnTraits *all = ALLOCATE(ColumnTraits, schema_width(schema));
    for (int i = 0; i < schema_width(schema); i++) {
        const ColumnOptions *stated = options_of(schema, options, i);
        NumberFormat format = source_column_type(schema, source, i).number;
        ColumnTraits *traits = &all[i];
        traits->scale = scale_of(&format);
        traits->unit =
            format.step_microseconds ? (double)format.step_microseconds : 1 / format.steps_per_unit;
        if (format.type == TIMESTAMPTZOID)
            list_zones(traits, stated->time_zone, schema->time_zone);
        for (Finding finding = 0; finding < FINDING_COUNT; finding++) {
            Directive *directive = &traits->directives[finding];
            *directive = stated->directives[finding];
            directive->is_forbidden |= options->forbids_discovery && !directive->is_stated;
        }
    }
    return all;
}

void check_stated_findings(const Schema *schema, Oid source, const Options *options)
{
    const ColumnTraits *traits = describe_traits(schema, source, options);
    Probes probes = list_probes(schema, traits);
    for (int i = 0; i < schema->column_count; i++) {
        const char *name = schema->columns[i].name;
        if (options_of(schema, options, i)->time_zone && traits[i].zone_count == 0)
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("option \"%s.time_zone\" is for a timestamp with time zone", name));
        for (Finding finding = 0; finding < FINDING_COUNT; finding++) {
            const Directive *directive = &traits[i].directives[finding];
            for (int other = 0; other < directive->column_count; other++)
                find_column(schema, directive->columns[other]);
            const char *obstacle =
                directive->is_stated ? find_obstacle(schema, &probes, i, finding) : NULL;
            if (obstacle)
                ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                        errmsg("option \"%s.%s\" cannot be met: %s", name, FINDING_NAMES[finding],
                               obstacle),
                        errhint("dpsynth_plan shows how each column is treated."));
        }
    }
}

void find_structure(Probing probing, Schema *schema, const Options *options)
{
    Probes probes = list_probes(schema, describe_traits(schema, probing.source, options));
    if (!may_discover(&probes))
        return;
    Curator *curator = curator_open(probing.budget, probing.table_share * DISCOVERY_SHARE,
                                    options->max_rows_per_unit, probes.count);
    int level = NewGUCNestLevel();
    pin_setting("dpsynth.training_memory",
                psprintf("%d", Min(DISCOVERY_MEMORY_KB, training_memory_kb)));
    probing.scan(curator, &probes.schema, probing.context);
    AtEOXact_GUC(false, level);
    discover(schema, &probes, curator, options->max_rows_per_unit);
    curator_close(curator);
}
