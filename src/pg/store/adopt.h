/* Taking in a model that was trained in another database. */
#pragma once

#include "postgres.h"

#include "model/model.h"

/* Call it on every table just read: converts its texts, if it was trained in another encoding. */
void convert_model_encoding(Model *model);
