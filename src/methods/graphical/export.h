/* Turns a graphical model into the network that is stored and sampled. */
#pragma once

#include "methods/graphical/graphical.h"

/* Needs a fitted model. */
Network graphical_network(const Graphical *model);
