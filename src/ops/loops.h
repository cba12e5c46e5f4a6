/* For the kernels' dialect: a loop whose length is a constant, so that its arrays stay in
 * registers.
 */
#define EACH_OF(i, count)                                                                          \
    UNROLL                                                                                         \
    for (u32 i = 0u; (i) < (count); (i)++)

/* The length of an array that is passed to a function. GLSL needs it to have a name. */
#ifdef GL_core_profile
#define CONSTANT(name, value) const uint name = value
#else
#define CONSTANT(name, value)                                                                      \
    enum {                                                                                         \
        name = (value)                                                                             \
    }
#endif
