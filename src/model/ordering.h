/* Numbering a mixture's components so that stratified draws gain the most. */
#pragma once

#include "model/network.h"

/*
 * If the network is one hidden node above all the others, renumbers its states so that neighbours
 * are alike. The distribution stays the same. Any other network is left as it is.
 */
void order_hidden_states(Network *network);
