#include "support/people.h"

#include <float.h>
#include <stdio.h>

#include "base/common.h"
#include "base/random.h"

static char *LABELS[] = {"0", "1", "2"};

const Feature FEATURES_OF_PEOPLE[PERSON_FEATURES] = {
    [AGE] = {FEATURE_NUMBER, .whole = true, .min = -32768, .max = 32767},
    [INCOME] = {FEATURE_NUMBER, true, .min = -DBL_MAX, .max = DBL_MAX, 2, {0.01, 1}},
    [PLAN] = {FEATURE_PUBLIC_LABELS, .label_count = 3, LABELS, true},
    [ACTIVE] = {FEATURE_PUBLIC_LABELS, .label_count = 2, LABELS, true},
    [CITY] = {FEATURE_PRIVATE_LABELS, true},
    [EMAIL] = {FEATURE_PRIVATE_LABELS, true},
};

People ordinary_people(int units, int longest)
{
    static const char *const CITIES[] = {"Oslo", "Lima", "Pune"};
    Random random = {7};
    People people = {ALLOCATE(Person, units * longest)};
    for (int unit = 0; unit < units; unit++)
        for (int row = 0; row <= unit % longest; row++) {
            char email[32];
            snprintf(email, sizeof email, "person%d@example.com", unit);
            int plan = (int)random_below(&random, 3);
            double age = (double)(20 + 10 * plan + random_below(&random, 30));
            double income = plan == 0 ? 0 : rint(age * 1e4 * (1 + random_unit(&random))) / 100;
            people.rows[people.count++] = (Person){
                .unit = unit,
                .age.number = age,
                .income.number = income,
                .plan = plan,
                .active = plan < 2 && random_below(&random, 4) > 0,
                .city = CITIES[(plan + random_below(&random, 2)) % 3],
                .email = duplicate_text(email),
            };
        }
    return people;
}

static Cell label_cell(Intake *intake, const char *label)
{
    return label ? intake_label(intake, label, strlen(label)) : CELL_NULL;
}

void take_in_people(Intake *intake, People people)
{
    for (const Person *person = people.rows; person < people.rows + people.count; person++) {
        if (person == people.rows || person->unit != person[-1].unit)
            intake_start_unit(intake);
        Cell *cells = intake_next_row(intake);
        if (!cells)
            continue;
        cells[AGE] = person->age;
        cells[INCOME] = person->income;
        cells[PLAN].key = person->plan;
        cells[ACTIVE].key = person->active;
        cells[CITY] = label_cell(intake, person->city);
        cells[EMAIL] = label_cell(intake, person->email);
    }
}

Model *synthesize_people(const Method *method, Curator *curator)
{
    Schema schema = {
        .features = duplicate(FEATURES_OF_PEOPLE, PERSON_FEATURES, sizeof(Feature)),
        .feature_count = PERSON_FEATURES,
        .target_feature = ACTIVE,
    };
    Settings settings = {.epochs = 2, .latent_points = 32};
    return synthesize(method, curator, &schema, &settings, 1);
}
