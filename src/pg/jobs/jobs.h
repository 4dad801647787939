/* Background trainings. */
#pragma once

#include "pg/train/train.h"

/* Refuses a source from which a worker might read other rows than the current session does. */
void check_job_source(Oid source);
