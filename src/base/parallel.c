#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

#include "base/common.h"

/* Training hands out work every few hundred microseconds, sooner than a sleeper would wake. */
#define POLLS_BEFORE_SLEEP 2000

static struct {
    pthread_mutex_t lock;
    pthread_cond_t wake;
    pthread_t threads[MAX_THREADS];
    int helpers;
    ParallelTask task; /* NULL tells the helpers to exit */
    void *context;
    int count;
    atomic_uint round;
    atomic_int next_index, busy_helpers;
} pool = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

static void run_tasks(int thread)
{
    for (int index; (index = pool.next_index++) < pool.count;)
        pool.task(pool.context, index, thread);
}

static void await_round(unsigned round)
{
    for (int poll = 0; poll < POLLS_BEFORE_SLEEP; poll++) {
        if (pool.round == round)
            return;
        sched_yield();
    }
    pthread_mutex_lock(&pool.lock);
    while (pool.round != round)
        pthread_cond_wait(&pool.wake, &pool.lock);
    pthread_mutex_unlock(&pool.lock);
}

static void *help(void *thread)
{
    for (unsigned round = 1;; round++) {
        await_round(round);
        if (!pool.task)
            return NULL;
        run_tasks((int)(intptr_t)thread);
        pool.busy_helpers--;
    }
}

static void start_round(int count, ParallelTask task, void *context)
{
    pool.task = task;
    pool.context = context;
    pool.count = count;
    pool.next_index = 0;
    pool.busy_helpers = pool.helpers;
    pthread_mutex_lock(&pool.lock);
    pool.round++;
    pthread_cond_broadcast(&pool.wake);
    pthread_mutex_unlock(&pool.lock);
}

void parallel_set_threads(int count)
{
    start_round(0, NULL, NULL);
    while (pool.helpers > 0)
        pthread_join(pool.threads[--pool.helpers], NULL);
    pool.round = 0;

    /* Threads inherit the mask. If the system refuses one, the rest do its work. */
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    while (pool.helpers + 1 < LESSER(count, MAX_THREADS) &&
           pthread_create(&pool.threads[pool.helpers], NULL, help,
                          (void *)(intptr_t)(pool.helpers + 1)) == 0)
        pool.helpers++;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

int parallel_threads(void)
{
    return pool.helpers + 1;
}

void parallel_for(int count, ParallelTask task, void *context)
{
    if (pool.helpers == 0 || count < 2) {
        for (int index = 0; index < count; index++)
            task(context, index, 0);
        return;
    }
    start_round(count, task, context);
    run_tasks(0);
    while (pool.busy_helpers > 0)
        sched_yield();
}
