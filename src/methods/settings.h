/* The options that steer training. Zero leaves the choice to the method. */
#pragma once

#include <stdbool.h>

#define MAX_LAYERS 4

typedef struct LayerWidths {
    int count;
    int widths[MAX_LAYERS];
} LayerWidths;

typedef struct Settings {
    int epochs;
    int batch_size;
    int latent_points;
    LayerWidths generator_layers, critic_layers;
    double domain_share;
    bool has_critic_share; /* 0 is a valid share */
    double critic_share;
    bool has_lambda;
    double lambda;
    /* Not from users. The features from this one on are given whenever rows are drawn; 0 for none.
     */
    int first_context;
} Settings;
