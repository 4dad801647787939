/* The columns that discovery looks at. It reads each as it stands, as one feature of its own. */
#pragma once

#include "discovery/directives.h"
#include "model/schema.h"
#include "privacy/cell.h"

typedef enum ScaleKind {
    SCALE_LABEL,
    SCALE_AMOUNT,
    SCALE_DATE,
    SCALE_TIMESTAMP,
    SCALE_TIME,
    SCALE_ZONED_TIME,
    SCALE_INTERVAL,
} ScaleKind;

/* A time zone. The function is given microseconds, and must be pure. */
typedef struct Zone {
    const char *name;
    const void *rules;
    double (*offset_at)(const void *rules, double moment);
} Zone;

/* What the server knows about a column of the schema, visible or not. */
typedef struct ColumnTraits {
    ScaleKind scale; /* of its type */
    double unit;     /* of its numbers: 0.01 for cents; for times, in microseconds */
    /* For a timestamp with time zone, the zones that it may be in, the likeliest first. */
    const Zone *zones;
    int zone_count;
    Directive directives[FINDING_COUNT];
} ColumnTraits;

typedef struct Probe {
    int feature;  /* among those that discovery reads; also its place among the probes */
    int column;   /* whose values those are */
    int modelled; /* the same, or the innermost part that findings have wrapped it around */
    const char *name;
    Feature bounds;
    ScaleKind scale; /* SCALE_LABEL also for numbers that are learnt as categories */
    const ColumnTraits *traits;
    bool is_target, has_stand_ins;
    bool is_operand_only; /* another table decides its values */
} Probe;

typedef struct Probes {
    Probe *items;
    int count;
    Schema schema; /* under which an encoder gives the probes' features */
} Probes;

/* `traits` has an item for each column and part. */
Probes list_probes(const Schema *schema, const ColumnTraits *traits);

static inline bool is_instant(const Probe *probe)
{
    return probe->scale == SCALE_DATE || probe->scale == SCALE_TIMESTAMP;
}

static inline bool is_count(const Probe *probe)
{
    return probe->scale == SCALE_AMOUNT && probe->traits->unit == 1;
}

/* Whether the two measure the same thing from the same zero. */
bool are_comparable(const Probe *a, const Probe *b);

/* Whether no finding has changed what the column's own feature holds. */
bool is_underived(const Schema *schema, const Probe *probe);
/* Whether the options say what it is to hold. */
bool has_stated_derivation(const Probe *probe);
/* Whether a finding of this kind may make `probe` depend on `input`, as the options allow. */
bool may_depend(const Schema *schema, Finding finding, const Probe *probe, const Probe *input);

/* Why the finding that the options state for the column cannot be, in words; or NULL. */
const char *find_obstacle(const Schema *schema, const Probes *probes, int column, Finding finding);

static inline const Directive *directive_of(const Probe *probe, Finding finding)
{
    return &probe->traits->directives[finding];
}
