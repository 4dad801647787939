/* A small table with every kind of feature, trained on without a server. */
#pragma once

#include "methods/method.h"
#include "privacy/intake.h"

enum {
    AGE,
    INCOME,
    PLAN,
    ACTIVE,
    CITY,
    EMAIL,
    PERSON_FEATURES
};

extern const Feature FEATURES_OF_PEOPLE[PERSON_FEATURES];

typedef struct Person {
    int unit;
    Cell age, income;         /* a bounded whole number, and an unbounded float */
    int plan, active;         /* public labels, 3 and 2 of them */
    const char *city, *email; /* private labels, or NULL */
} Person;

typedef struct People {
    Person *rows; /* those of a unit follow each other */
    int count;
} People;

/* The same rows every time. Unit u has 1 + u % longest of them. Nobody has plan 2 and is active. */
People ordinary_people(int units, int longest);

/* Passes the rows through an open intake. */
void take_in_people(Intake *intake, People people);

/* The rest of a training, short and with a fixed public seed. */
Model *synthesize_people(const Method *method, Curator *curator);
