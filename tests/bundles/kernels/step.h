/* to = from * TIMES + the place. It keeps to no bounds, so that tests can make it stray. */
FUNCTION void run(JOB job)
{
    u32 i = group_number(job) * THREADS + thread_index();
    WORD(job, to, i) = WORD(job, from, i + job.args.skip) * TIMES + i;
}
