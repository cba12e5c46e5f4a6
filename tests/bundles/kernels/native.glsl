// plain.h, with a function that only GLSL has.
void run(JOB job)
{
    WORD(job, to, 0u) = bitfieldExtract(WORD(job, to, 0u), 4, 4);
}
