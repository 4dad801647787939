#include "metrics/rules.h"

#include "base/common.h"
#include "metrics/scores.h"

#define SCREENED_ROWS 1000
/* A lookup shows only in rows that share a key. */
#define LOOKUP_ROWS 10000
#define FEWEST_ROWS_FOR_A_KEY 10
#define FEWEST_ROWS_OF_A_GROUP 20
#define FEWEST_TESTED 30
/* A candidate is dropped once it has failed this much more often than it held. */
#define HOPELESS_LEAD 12
/* An exact equality hardly ever holds by chance, so it may have many exceptions. */
#define LEAST_EQUAL_SHARE 0.6
#define LEAST_ORDER_SHARE 0.99
#define LEAST_LOOKUP_SHARE 0.95
/* A rule must hold this much less when any one of its columns is taken from another row. */
#define LEAST_DEPENDENCE 0.05
#define MOST_RULES 200
#define MOST_LOOKUPS 40
/* The cost of hashing a row, in rows that are only looked at. */
#define HASHING_WORK 8

typedef enum Outcome {
    FAILS,
    HOLDS,
    DOES_NOT_APPLY,
} Outcome;

/* `rows` has one for each of the rule's columns. */
static inline Outcome outcome_of(const Rule *rule, const Variable *variables,
                                 const double *const rows[3])
{
    double values[3] = {0};
    for (int i = 0; i < LESSER(rule->column_count, COUNT_OF(values)); i++) {
        values[i] = rows[i][rule->columns[i]] * seconds_in_unit(variables[rule->columns[i]]);
        if (isnan(values[i]))
            return DOES_NOT_APPLY;
    }
    if (rule->form == RULE_ORDER)
        return values[0] <= values[1];
    double expected =
        rule->form == RULE_PRODUCT ? values[1] * values[2] : values[1] + values[2] * rule->factor;
    if (values[0] == expected || !is_amount(variables[rule->columns[0]]))
        return values[0] == expected || fabs(values[0] - expected) < RULE_TOLERANCE;
    return isfinite(values[0]) &&
           fabs(values[0] - expected) <= RULE_TOLERANCE + RULE_RELATIVE_TOLERANCE * fabs(values[0]);
}

typedef struct Finder {
    Table rows; /* in random order */
    bool has_others;
    double work;
    Rules rules;
} Finder;

/* 0 if it is hopeless or seldom applies. The column `moved` comes from the next row, unless -1. */
static double screen(Finder *finder, const Rule *rule, int moved)
{
    int counts[3] = {0}, end = LESSER(finder->rows.rows - 1, SCREENED_ROWS), row = 0;
    for (; row < end && (moved >= 0 || counts[FAILS] < counts[HOLDS] + HOPELESS_LEAD); row++) {
        const double *rows[3];
        for (int i = 0; i < 3; i++)
            rows[i] = table_row(&finder->rows, row + (i == moved));
        counts[outcome_of(rule, finder->rows.variables, rows)]++;
    }
    finder->work -= HASHING_WORK * row;
    int tested = counts[FAILS] + counts[HOLDS];
    return row < end || tested < FEWEST_TESTED ? 0 : (double)counts[HOLDS] / tested;
}

static bool is_wanted(const Finder *finder, const Rule *rule)
{
    int own = 0;
    for (int i = 0; i < rule->column_count; i++) {
        Origin origin = finder->rows.variables[rule->columns[i]].origin;
        if (origin == ORIGIN_PREVIOUS || origin == ORIGIN_GAP)
            return false;
        own += origin == ORIGIN_OWN;
    }
    return !finder->has_others || (own > 0 && own < rule->column_count);
}

static bool can_go_on(const Finder *finder)
{
    check_cancel();
    return finder->work > 0 && finder->rules.count < MOST_RULES;
}

/* Returns whether the rule was kept. */
static bool consider(Finder *finder, Rule rule)
{
    if (finder->rules.count == MOST_RULES || !is_wanted(finder, &rule))
        return false;
    double share = screen(finder, &rule, -1);
    if (share < (rule.form == RULE_ORDER ? LEAST_ORDER_SHARE : LEAST_EQUAL_SHARE))
        return false;
    for (int moved = 0; moved < rule.column_count; moved++)
        if (screen(finder, &rule, moved) > share - LEAST_DEPENDENCE)
            return false;
    finder->rules.items[finder->rules.count++] = rule;
    return true;
}

static bool are_comparable(Variable first, Variable second)
{
    return first.is_number == second.is_number &&
           (first.quantity == second.quantity ||
            (is_on_calendar(first.quantity) && is_on_calendar(second.quantity)));
}

static void find_comparisons(Finder *finder, int a, int b)
{
    const Variable *variables = finder->rows.variables;
    if (!are_comparable(variables[a], variables[b]) ||
        consider(finder, (Rule){RULE_EQUAL, 2, {a, b}}) || !variables[a].is_number)
        return;
    if (!consider(finder, (Rule){RULE_ORDER, 2, {a, b}}))
        consider(finder, (Rule){RULE_ORDER, 2, {b, a}});
}

static void find_arithmetic(Finder *finder, int a, int b, int c)
{
    static const double UNITS[] = {1, 60, 3600, SECONDS_IN_DAY};
    const Variable *variables = finder->rows.variables;
    if (!variables[a].is_number || !variables[c].is_number ||
        !are_comparable(variables[a], variables[b]))
        return;
    if (is_amount(variables[a])) {
        if (b < c && is_amount(variables[c]) &&
            !consider(finder, (Rule){RULE_SUM, 3, {a, b, c}, 1}))
            consider(finder, (Rule){RULE_PRODUCT, 3, {a, b, c}});
    } else if (variables[c].quantity == QUANTITY_INTERVAL) {
        consider(finder, (Rule){RULE_SUM, 3, {a, b, c}, 1});
    } else if (is_amount(variables[c])) {
        for (int unit = 0; unit < COUNT_OF(UNITS); unit++)
            consider(finder, (Rule){RULE_SUM, 3, {a, b, c}, UNITS[unit]});
    }
}

/* False if one of the determining columns is NULL. */
static bool lookup_key(const Rule *rule, const double *row, uint64_t *key)
{
    *key = 0;
    for (int i = 1; i < rule->column_count; i++) {
        if (isnan(row[rule->columns[i]]))
            return false;
        *key = hash_cell(*key, row[rule->columns[i]]);
    }
    return true;
}

/* Pairs of rows that have the same key. Returns how many, or 0 if the keys are too many. */
static int pair_up(Finder *finder, const Rule *rule, int pairs[SCREENED_ROWS][2])
{
    const Table *rows = &finder->rows;
    int most_keys = rows->rows / FEWEST_ROWS_FOR_A_KEY, count = 0;
    int *latest = ALLOCATE(int, most_keys + 1);
    KeyTable keys = {0};
    for (int row = 0; row < rows->rows && keys.size <= most_keys; row++) {
        uint64_t key;
        finder->work -= HASHING_WORK;
        if (!lookup_key(rule, table_row(rows, row), &key))
            continue;
        int number = key_table_add(&keys, key);
        /* The last pairs are kept, since the first favour the commonest keys. */
        if (keys.counts[number] > 1)
            memcpy(pairs[count++ % SCREENED_ROWS], (int[]){latest[number], row}, 2 * sizeof(int));
        latest[number] = row;
    }
    count = keys.size > most_keys ? 0 : LESSER(count, SCREENED_ROWS);
    key_table_free(&keys);
    deallocate(latest);
    return count;
}

static bool agrees_within_pairs(Finder *finder, int column, int pairs[][2], int count)
{
    int tested = 0, within = 0, across = 0;
    for (int i = 1; i < count && tested - within < HOPELESS_LEAD + within; i++) {
        double first = table_row(&finder->rows, pairs[i][0])[column],
               second = table_row(&finder->rows, pairs[i][1])[column];
        finder->work--;
        if (isnan(first) || isnan(second))
            continue;
        tested++;
        within += first == second;
        across += first == table_row(&finder->rows, pairs[i - 1][1] / 2)[column];
    }
    return tested >= FEWEST_TESTED && within >= LEAST_LOOKUP_SHARE * tested &&
           across <= within - 2 * LEAST_DEPENDENCE * tested;
}

static bool follows_from_one(const Rules *rules, const Rule *lookup)
{
    for (const Rule *rule = rules->items; rule < rules->items + rules->count; rule++)
        if (rule->form == RULE_LOOKUP && rule->column_count == 2 &&
            rule->columns[0] == lookup->columns[0] &&
            (rule->columns[1] == lookup->columns[1] || rule->columns[1] == lookup->columns[2]))
            return true;
    return false;
}

/* What one or two columns determine. A moment determines things only by naming one event. */
static void find_lookups(Finder *finder, int b, int c, int most_rules)
{
    const Variable *variables = finder->rows.variables;
    if (is_on_calendar(variables[b].quantity) || is_on_calendar(variables[c].quantity))
        return;
    Rule rule = {RULE_LOOKUP, b == c ? 2 : 3, {0, b, c}};
    int pairs[SCREENED_ROWS][2], count = pair_up(finder, &rule, pairs);
    for (int a = 0; a < finder->rows.columns && finder->rules.count < most_rules; a++) {
        rule.columns[0] = a;
        if (a != b && a != c && agrees_within_pairs(finder, a, pairs, count) &&
            !follows_from_one(&finder->rules, &rule))
            finder->rules.items[finder->rules.count++] = rule;
    }
}

/* Groups by the commonest values would not show that the others were replaced by made-up ones. */
static void find_known_values(Finder *finder, const Table *real, int column)
{
    KeyTable tally = tally_column(real, column);
    double rare = 0, present = real->rows - key_table_count(&tally, cell_bits(NAN));
    for (int value = 0; value < tally.size; value++)
        if (tally.counts[value] < FEWEST_ROWS_OF_A_GROUP && tally.keys[value] != cell_bits(NAN))
            rare += tally.counts[value];
    if (tally.size > FEWEST_TESTED && rare < present / 2)
        finder->rules.items[finder->rules.count++] =
            (Rule){RULE_KNOWN, 1, {column}, .excused = rare / present};
    key_table_free(&tally);
}

/* Each search gets a third of the work, and tries columns that lie close together first. */
Rules find_rules(const Table *real, double work)
{
    int columns = real->columns;
    Finder finder = {shuffled_rows(real, LOOKUP_ROWS), own_columns(real) < columns, work / 3,
                     .rules = {ALLOCATE(Rule, MOST_RULES)}};
    for (int column = 0;
         column < columns && !finder.has_others && finder.rules.count < MOST_RULES / 2; column++)
        if (!real->variables[column].is_number)
            find_known_values(&finder, real, column);
    for (int span = 1; span < columns; span++)
        for (int first = 0; first + span < columns && can_go_on(&finder); first++)
            find_comparisons(&finder, first, first + span);

    finder.work = work / 3;
    for (int span = 2; span < columns; span++) {
        for (int first = 0; first + span < columns && can_go_on(&finder); first++) {
            for (int middle = first + 1; middle < first + span; middle++) {
                const int three[] = {first, middle, first + span};
                for (int a = 0; a < 3; a++) {
                    find_arithmetic(&finder, three[a], three[(a + 1) % 3], three[(a + 2) % 3]);
                    find_arithmetic(&finder, three[a], three[(a + 2) % 3], three[(a + 1) % 3]);
                }
                finder.work -= HASHING_WORK;
            }
        }
    }

    /* Across a join, a parent's columns determine one another just by being one row. */
    finder.work = finder.has_others ? 0 : work / 3;
    int most_rules = LESSER(finder.rules.count + MOST_LOOKUPS, MOST_RULES);
    for (int span = 0; span < columns; span++)
        for (int first = 0; first + span < columns && can_go_on(&finder); first++)
            find_lookups(&finder, first, first + span, most_rules);
    deallocate(finder.rows.cells);
    return finder.rules;
}

/* For each key, the value that most of its real rows have (Boyer and Moore's majority vote). */
static double *majority_values(const Rule *rule, const Table *real, KeyTable *keys)
{
    double *values = ALLOCATE(double, real->rows);
    int *leads = ALLOCATE(int, real->rows);
    for (int row = 0; row < real->rows; row++) {
        double value = table_row(real, row)[rule->columns[0]];
        uint64_t key;
        if (isnan(value) || !lookup_key(rule, table_row(real, row), &key))
            continue;
        int number = key_table_add(keys, key);
        if (leads[number] == 0)
            values[number] = value;
        leads[number] += values[number] == value ? 1 : -1;
    }
    deallocate(leads);
    return values;
}

static Outcome lookup_outcome(const Rule *rule, const double *row, const KeyTable *keys,
                              const double *values)
{
    uint64_t key;
    int number = lookup_key(rule, row, &key) ? key_table_find(keys, key) : -1;
    double value = row[rule->columns[0]];
    return number < 0 || isnan(value) ? DOES_NOT_APPLY : value == values[number];
}

static Outcome known_outcome(double value, const KeyTable *known)
{
    return isnan(value) ? DOES_NOT_APPLY : key_table_find(known, cell_bits(value)) >= 0;
}

void obeying_shares(const Rule *rule, const Table tables[SIDES], double shares[SIDES])
{
    KeyTable keys =
        rule->form == RULE_KNOWN ? tally_column(&tables[REAL], rule->columns[0]) : (KeyTable){0};
    double *values = rule->form == RULE_LOOKUP ? majority_values(rule, &tables[REAL], &keys) : NULL;
    for (Side side = REAL; side < SIDES; side++) {
        int counts[3] = {0};
        for (int index = 0; index < tables[side].rows; index++) {
            const double *row = table_row(&tables[side], index);
            counts[rule->form == RULE_KNOWN ? known_outcome(row[rule->columns[0]], &keys)
                   : values
                       ? lookup_outcome(rule, row, &keys, values)
                       : outcome_of(rule, tables->variables, (const double *[]){row, row, row})]++;
        }
        int tested = counts[FAILS] + counts[HOLDS];
        shares[side] = tested > 0 ? (double)counts[HOLDS] / tested : NAN;
        check_cancel();
    }
    key_table_free(&keys);
    deallocate(values);
}

const char *rule_name(const Rule *rule, const Variable *variables)
{
    const char *a = variables[rule->columns[0]].name, *b = variables[rule->columns[1]].name,
               *c = variables[rule->columns[2]].name;
    if (rule->form == RULE_KNOWN)
        return format_text("%s takes real values", a);
    if (rule->form == RULE_LOOKUP)
        return rule->column_count == 2 ? format_text("%s determines %s", b, a)
                                       : format_text("%s and %s determine %s", b, c, a);
    if (rule->column_count == 2)
        return format_text("%s %s %s", a, rule->form == RULE_ORDER ? "<=" : "=", b);
    if (rule->form == RULE_PRODUCT)
        return format_text("%s = %s * %s", a, b, c);
    bool has_unit =
        is_amount(variables[rule->columns[2]]) && !is_amount(variables[rule->columns[0]]);
    return format_text("%s = %s + %s%s", a, b, c,
                       !has_unit              ? ""
                       : rule->factor == 1    ? " seconds"
                       : rule->factor == 60   ? " minutes"
                       : rule->factor == 3600 ? " hours"
                                              : " days");
}
