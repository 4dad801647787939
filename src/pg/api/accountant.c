/* dpsynth_epsilon: the accountant that training uses, for anyone to check. */
#include "postgres.h"

#include <math.h>

#include "fmgr.h"

#include "privacy/accountant.h"

PG_FUNCTION_INFO_V1(dpsynth_epsilon);

Datum dpsynth_epsilon(PG_FUNCTION_ARGS)
{
    SgdRun sgd = {
        .sampling_rate = PG_GETARG_FLOAT8(0),
        .noise_multiplier = PG_GETARG_FLOAT8(1),
        .steps = (double)PG_GETARG_INT64(2),
    };
    double delta = PG_GETARG_FLOAT8(3);

    if (!(sgd.sampling_rate >= 0 && sgd.sampling_rate <= 1))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("sampling_rate must be between 0 and 1, not %g", sgd.sampling_rate),
                errhint("It is the expected batch size over the number of rows."));
    if (!(sgd.noise_multiplier >= MIN_NOISE_MULTIPLIER && isfinite(sgd.noise_multiplier)))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("noise_multiplier must be finite and at least %g, not %g",
                       MIN_NOISE_MULTIPLIER, sgd.noise_multiplier),
                errhint("It is the noise's standard deviation over the clipping norm."));
    if (sgd.steps < 0 || sgd.steps > MAX_SGD_STEPS)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("steps must be between 0 and %d, not %.0f", MAX_SGD_STEPS, sgd.steps),
                errhint("It is the number of noisy gradient steps."));
    check_delta(delta);

    PG_RETURN_FLOAT8(accountant_epsilon(sgd, delta));
}
