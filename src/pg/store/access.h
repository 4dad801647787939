/* Who may see a model's rows. Every check is of the current user. */
#pragma once

#include "postgres.h"

#include "nodes/bitmapset.h"

#include "model/model.h"

bool model_is_private(const Model *model);

/* Requires SELECT on these columns of the relation, by number, or on any one if there are none. */
void require_select_privilege(Oid relation, const Bitmapset *columns);

/* A model that is not private needs the right to read its source too. No view lends that right. */
void require_access_to_real_values(Oid relation, const Model *model);

/* Requires the right to all that the model holds, for every table that was trained with it. */
void require_right_to_export(Oid relation, const Model *model);
