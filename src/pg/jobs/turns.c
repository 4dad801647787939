#include "pg/jobs/turns.h"

#include "miscadmin.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"

/* A database that finds the line full is served when someone next looks at its jobs. */
#define MAX_WAITING 1024

typedef struct Turns {
    int taken;
    bool is_stalled;
    int waiting_count;
    Oid waiting[MAX_WAITING];
} Turns;

/* It fits in the shared memory that the server keeps spare, so it needs no preloading. */
static Turns *lock_turns(void)
{
    bool exists;
    LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
    Turns *turns = ShmemInitStruct("dpsynth job turns", sizeof *turns, &exists);
    if (!exists)
        memset(turns, 0, sizeof *turns);
    return turns;
}

static void unlock_turns(void)
{
    LWLockRelease(AddinShmemInitLock);
}

void join_line(Oid database)
{
    Turns *turns = lock_turns();
    int place = 0;
    while (place < turns->waiting_count && turns->waiting[place] != database)
        place++;
    if (place == turns->waiting_count && place < MAX_WAITING)
        turns->waiting[turns->waiting_count++] = database;
    unlock_turns();
}

Oid take_turn(void)
{
    Oid database = InvalidOid;
    Turns *turns = lock_turns();
    if (turns->waiting_count > 0 && turns->taken < max_worker_processes / 2) {
        database = turns->waiting[0];
        turns->waiting_count--;
        memmove(turns->waiting, turns->waiting + 1, turns->waiting_count * sizeof(Oid));
        turns->taken++;
    }
    unlock_turns();
    return database;
}

TurnEnd end_turn(void)
{
    Turns *turns = lock_turns();
    turns->taken--;
    TurnEnd end = {turns->waiting_count > 0 ? turns->waiting[0] : InvalidOid, turns->taken == 0};
    unlock_turns();
    return end;
}

void set_turns_stalled(bool is_stalled)
{
    lock_turns()->is_stalled = is_stalled;
    unlock_turns();
}

bool turns_are_moving(void)
{
    const Turns *turns = lock_turns();
    bool are_moving = turns->taken > 0 && !turns->is_stalled;
    unlock_turns();
    return are_moving;
}
