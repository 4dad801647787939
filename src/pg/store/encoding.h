/* A model's texts in the encoding of the database that reads it. */
#pragma once

#include "postgres.h"

#include "model/model.h"

/* Call it on every table just read: converts its texts, if it was trained in another encoding. */
void convert_model_encoding(Model *model);
