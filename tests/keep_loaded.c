/* Linked into sanitizer builds. The Vulkan loader unloads drivers that it has only
 * looked at, and their one-time allocations would then look like leaks from nowhere. */
int dlclose(void *handle);

int dlclose(void *handle)
{
    (void)handle;
    return 0;
}
