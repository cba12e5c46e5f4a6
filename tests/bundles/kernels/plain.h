/* Vulkan has a source of its own for this. */
FUNCTION void run(JOB job)
{
#if ON_VULKAN
#error "the manifest names another source"
#endif
    WORD(job, to, 0u) = WORD(job, to, 0u) >> 4 & 15u;
}
