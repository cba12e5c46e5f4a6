/* Only the threads under `waiting` reach the barrier. */
FUNCTION void run(JOB job)
{
    SHARED(job, cells, thread_index() + job.args.skip) = thread_index();
    if (thread_index() < job.args.waiting)
        BARRIER();
    WORD(job, to, thread_index()) = SHARED(job, cells, THREADS - 1u - thread_index());
}
