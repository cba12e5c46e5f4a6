/* Activates an array of `count` values in the dialect. Unless that is ReLU, its fours take turns in
 * the first place, so that the long functions are compiled once. */
#define ACTIVATE_FOURS(activation, values, count)                                                  \
    if ((activation) == ACTIVATION_RELU) {                                                         \
        EACH_OF(each, count)                                                                       \
            (values)[each] = activate(ACTIVATION_RELU, (values)[each]);                            \
    } else if ((activation) != 0u) {                                                               \
        ROLLED                                                                                     \
        for (u32 turn = 0u; turn < (count); turn += 4u) {                                          \
            float first[4];                                                                        \
            EACH_OF(each, 4u)                                                                      \
                first[each] = (values)[each];                                                      \
            WITH_SMOOTH_ACTIVATION(activation, ACTIVATE_FIRST);                                    \
            EACH_OF(each, count)                                                                   \
                (values)[each] =                                                                   \
                    each + 4u < (count) ? (values)[(each + 4u) % (count)] : first[each % 4u];      \
        }                                                                                          \
    }
#define ACTIVATE_FIRST(known)                                                                      \
    first[0] = activate(known, first[0]), first[1] = activate(known, first[1]),                    \
    first[2] = activate(known, first[2]), first[3] = activate(known, first[3])
