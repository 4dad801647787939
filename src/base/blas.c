/*
 * OpenBLAS gives each product in progress a buffer, from a pool that only grows. If it cannot map a
 * new one it retries for ever, deaf to signals. So the pool is filled here, while an error can
 * still be raised, and no more products run at once than it has buffers.
 */
#include "base/blas.h"

#include <cblas.h>
#include <dlfcn.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/host.h"
#include "base/parallel.h"

#define MEGABYTE ((size_t)1 << 20)
#define BUFFER_BYTES (129 * MEGABYTE)
#define LIBRARY_BYTES (64 * MEGABYTE)
/* A further buffer only buys speed, so it must leave room for the work itself. */
#define SPARE_BYTES (512 * MEGABYTE)

static struct {
    __typeof__(cblas_sgemm) *sgemm;
    void *(*take_buffer)(int);
    void (*return_buffer)(void *);
    void (*set_openmp_threads)(int); /* NULL but in the OpenMP build */
    bool is_thread_safe;             /* the serial build does not lock its pool */
    int buffer_count;
    sem_t free_buffers;
} blas;

Matrix matrix_new(int rows, int columns)
{
    return (Matrix){allocate(rows, columns * sizeof(float)), rows, columns, columns};
}

static bool has_room_for(size_t bytes)
{
    void *block = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return block != MAP_FAILED && munmap(block, bytes) == 0;
}

static void require_room_for(size_t bytes)
{
    if (!has_room_for(bytes))
        fail(FAULT_OUT_OF_MEMORY, "Raise the server's limit on memory, or try again later.",
             "out of memory: OpenBLAS needs %zu MB", bytes / MEGABYTE);
}

static void *require_loaded(void *address)
{
    if (!address)
        fail(FAULT_MISSING_LIBRARY, "Install OpenBLAS (libopenblas0) on the database server.",
             "could not load OpenBLAS: %s", dlerror());
    return address;
}

static void open_library(void)
{
    /* The OpenMP build maps a buffer for itself as it loads. */
    require_room_for(LIBRARY_BYTES + BUFFER_BYTES);
    /* Otherwise loading starts threads that would take the server's signals. */
    setenv("OPENBLAS_NUM_THREADS", "1", true);
    setenv("OMP_NUM_THREADS", "1", true);
    void *library = require_loaded(dlopen("libopenblas.so.0", RTLD_NOW | RTLD_LOCAL));
    int (*threading)(void) = require_loaded(dlsym(library, "openblas_get_parallel"));
    blas.take_buffer = require_loaded(dlsym(library, "blas_memory_alloc"));
    blas.return_buffer = require_loaded(dlsym(library, "blas_memory_free"));
    blas.is_thread_safe = threading() != OPENBLAS_SEQUENTIAL;
    if (threading() == OPENBLAS_OPENMP)
        blas.set_openmp_threads = require_loaded(dlsym(library, "omp_set_num_threads"));
    sem_init(&blas.free_buffers, 0, 0);
    blas.sgemm = require_loaded(dlsym(library, "cblas_sgemm"));
}

static void add_buffer(void)
{
    void *buffers[MAX_THREADS];
    int count = ++blas.buffer_count;
    for (int i = 0; i < count; i++)
        buffers[i] = blas.take_buffer(0);
    for (int i = 0; i < count; i++)
        blas.return_buffer(buffers[i]);
    sem_post(&blas.free_buffers);
}

void blas_load(void)
{
    if (!blas.sgemm)
        open_library();
    if (blas.buffer_count == 0) {
        require_room_for(BUFFER_BYTES);
        add_buffer();
    }
    while (blas.is_thread_safe && blas.buffer_count < parallel_threads() &&
           has_room_for(BUFFER_BYTES + SPARE_BYTES))
        add_buffer();
}

void multiply(Matrix product, float scale, Matrix a, Matrix b, float keep)
{
    if (product.rows == 0 || product.columns == 0)
        return;
    /* The count is per thread, and another library may have loaded OpenMP before our setenv. */
    if (blas.set_openmp_threads)
        blas.set_openmp_threads(1);
    while (sem_wait(&blas.free_buffers) != 0)
        continue;
    blas.sgemm(CblasRowMajor, a.transposed ? CblasTrans : CblasNoTrans,
               b.transposed ? CblasTrans : CblasNoTrans, product.rows, product.columns, a.columns,
               scale, a.values, a.stride, b.values, b.stride, keep, product.values, product.stride);
    sem_post(&blas.free_buffers);
}
