/* For the kernels' dialect: a loop whose length is a constant, so that its arrays stay in
 * registers.
 */
#define EACH_OF(i, count)                                                                          \
    UNROLL                                                                                         \
    for (u32 i = 0u; (i) < (count); (i)++)
