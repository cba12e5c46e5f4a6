/* What the CPU backend hands to a guest kernel, once for each thread. Bundles have a copy of this
 * compiled in, so it is a part of their format. It includes nothing. */
#ifndef PK_CPU_THREAD_H
#define PK_CPU_THREAD_H

struct cpu_thread {
    const void *arguments;
    void *shared;
    void *buffers[8];
    unsigned long long bytes[8];
    unsigned group, index;
    void (*barrier)(struct cpu_thread *thread);
    /* For an index that is out of range. It does not return. */
    void (*stray)(struct cpu_thread *thread, const char *access, unsigned index,
                  unsigned long long count);
};

#endif
