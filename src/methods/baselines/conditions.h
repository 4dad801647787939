/* Draws fresh latent points with their conditions, and real rows that meet the same conditions. */
#pragma once

#include "methods/baselines/codes.h"
#include "methods/baselines/recipe.h"
#include "methods/gan/mixture.h"

/* The rows that meet one condition. */
typedef struct Group {
    int condition;        /* as the generator knows it */
    double chance_so_far; /* of drawing this group or an earlier one */
    float log_weight;     /* of its true share over its chance */
    int *members, member_count;
} Group;

typedef struct Conditions {
    Conditioning conditioning;
    Codes codes;
    uint8_t *rows; /* [row][feature]: a bounded sample of the real rows, if the recipe has any */
    int row_count;
    Group *groups;
    int group_count;
    int point_groups[SLICE_POINTS]; /* of the first slice, as last drawn */
    bool imposes_mode;              /* whether a point's rows take the mode that is its condition */
    GeneratorShape shape;
    Random random;
} Conditions;

Conditions *conditions_new(const Recipe *recipe, const Training *training, Random *random);

/* Sets the noise, conditions and weights of all the points in use. */
void draw_points(Conditions *conditions, Mixture *mixture);

/* Training by sampling: the modes of a real row that meets the condition of this point. */
const uint8_t *draw_real_row(Conditions *conditions, int point);
