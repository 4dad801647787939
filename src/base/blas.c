#include "base/blas.h"

#include <cblas.h>
#include <dlfcn.h>
#include <stdlib.h>

#include "base/host.h"

static __typeof__(cblas_sgemm) *sgemm;

Matrix matrix_new(int rows, int columns)
{
    return (Matrix){allocate(rows, columns * sizeof(float)), rows, columns, columns};
}

void blas_load(void)
{
    if (sgemm)
        return;
    /* Otherwise loading starts threads that would take the server's signals. */
    setenv("OPENBLAS_NUM_THREADS", "1", true);
    void *library = dlopen("libopenblas.so.0", RTLD_NOW | RTLD_LOCAL);
    sgemm = library ? dlsym(library, "cblas_sgemm") : NULL;
    if (!sgemm)
        fail(FAULT_MISSING_LIBRARY, "Install OpenBLAS (libopenblas0) on the database server.",
             "could not load OpenBLAS: %s", dlerror());
}

void multiply(Matrix product, float scale, Matrix a, Matrix b, float keep)
{
    if (product.rows == 0 || product.columns == 0)
        return;
    sgemm(CblasRowMajor, a.transposed ? CblasTrans : CblasNoTrans,
          b.transposed ? CblasTrans : CblasNoTrans, product.rows, product.columns, a.columns, scale,
          a.values, a.stride, b.values, b.stride, keep, product.values, product.stride);
}
