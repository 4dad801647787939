/* What retraining needs beyond dpsynth.models: the options, and the settings that they ran under.
 */
#pragma once

#include "postgres.h"

#include "nodes/pg_list.h"

/* `sources` are the OIDs of the tables that the training read. */
void record_recipe(Oid model, const char *options, const List *sources);

/* Whether another session of the current user might read other rows of them. */
bool sources_depend_on_session(const List *sources);

void require_same_custom_settings(Oid model);
