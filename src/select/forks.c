#include "select/forks.h"

static os_mutex list_lock = OS_MUTEX_INIT;
static struct device *watched;
static atomic_uint loaded, inherited; /* masks of backends */

static void in_child(void)
{
    for (struct device *device = watched; device; device = device->next_watched)
        device->lost = device->hung = device->is_inherited = true;
    watched = NULL;
    inherited = loaded;
    os_mutex_init(&list_lock);
}

static void heed_forks(void)
{
    static atomic_flag heeded = ATOMIC_FLAG_INIT;
    os_after_fork(&heeded, in_child);
}

void forks_watch(struct device *device)
{
    heed_forks();
    os_lock(&list_lock);
    device->next_watched = watched;
    watched = device;
    os_unlock(&list_lock);
}

void forks_unwatch(struct device *device)
{
    os_lock(&list_lock);
    struct device **place = &watched;
    while (*place && *place != device)
        place = &(*place)->next_watched;
    if (*place)
        *place = device->next_watched;
    os_unlock(&list_lock);
}

pk_status forks_check_driver(pk_backend backend)
{
    heed_forks();
    if (inherited >> backend & 1)
        return FAIL(PK_ERROR_BUSY,
                    "this process was forked from one that had loaded the %s driver, which does "
                    "not work after a fork",
                    backend_names[backend]);
    loaded |= backend == PK_BACKEND_CPU ? 0 : 1U << backend;
    return PK_OK;
}
